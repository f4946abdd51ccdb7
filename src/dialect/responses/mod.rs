//! OpenAI Responses.

pub mod compaction;
mod probe;
mod reply;
mod request;
mod rewrite;

pub struct Responses;
