//! Anthropic Messages.

pub mod compaction;
mod reply;
mod request;
mod rewrite;

pub struct Anthropic;
