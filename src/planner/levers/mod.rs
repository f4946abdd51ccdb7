//! A file or a folder for each lever. No lever imports another; they share `queries` and `cache::placement`.

pub mod clearing;
pub mod flex;
pub mod lifetimes;
pub mod look_backs;
pub mod markers;
pub mod renewals;
pub mod repeats;
pub mod retrieval;
pub mod staggering;
pub mod summaries;
pub mod trimming;

use super::draft::Draft;

/// One step of planning a request. A lever has one pass or several, and `plan.rs` puts them in order.
///
/// Renewals have none, since they happen between requests, and the tier is chosen before any.
pub trait LeverPass {
    /// Whether the mode, the settings, the model and the request allow this pass. Nothing is checked
    /// for it: see `Draft::may_edit_content` and `Draft::allows`.
    fn enabled(&self, draft: &Draft) -> bool;

    /// Adds this pass's edits and their reasons, if it finds any worth making.
    fn apply(&self, draft: &mut Draft);
}
