//! Anthropic Messages.

pub mod clouds;
pub mod compaction;
mod context_edits;
mod probe;
pub mod reply;
mod request;
mod rewrite;

pub struct Anthropic;
