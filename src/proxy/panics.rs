//! Keeps a panic to the piece of work that it happens in.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Context;

/// `None` if `work` panics.
pub fn contain<T>(stage: &str, work: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        panic_if_test_asks(stage);
        work()
    }));
    if outcome.is_err() {
        tracing::error!("going on after the fault above, in the stage \"{stage}\"");
    }
    outcome.ok()
}

/// Turns a panic in planning into an error, so that a safer plan can be tried.
pub fn try_planning<T>(attempt: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let outcome = contain("plan", attempt).context("planning failed, as the log tells")?;
    if let Err(error) = &outcome {
        tracing::warn!("making no new edits to this request: {error:#}");
    }
    outcome
}

/// Tests name a stage in a file to make it panic. A release build never reads that file.
pub fn panic_if_test_asks(stage: &str) {
    if cfg!(debug_assertions)
        && let Some(file) = std::env::var_os("BURSAR_TEST_PANIC")
        && let Ok(named) = std::fs::read_to_string(file)
    {
        assert!(named != stage, "a test asked for this");
    }
}
