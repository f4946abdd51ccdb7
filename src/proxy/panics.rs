//! Keeps a panic to the piece of work that it happens in.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// `None` if `work` panics.
pub fn contain<T>(stage: &str, work: impl FnOnce() -> T) -> Option<T> {
    let work = AssertUnwindSafe(|| {
        test_door(stage);
        work()
    });
    catch_unwind(work)
        .inspect_err(|_| {
            tracing::error!("going on after the fault above, in the stage \"{stage}\"")
        })
        .ok()
}

/// Tests make a stage of a debug build panic through a file. A release build has no such door.
pub fn test_door(stage: &str) {
    let file = cfg!(debug_assertions).then(|| std::env::var_os("BURSAR_TEST_PANIC")).flatten();
    let named = file.and_then(|file| std::fs::read_to_string(file).ok());
    assert!(named.as_deref() != Some(stage), "a test asked for this");
}
