//! Two jobs at once.

/// Runs the second on another thread.
pub fn side_by_side<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    std::thread::scope(|scope| {
        let other = scope.spawn(second);
        (first(), other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
