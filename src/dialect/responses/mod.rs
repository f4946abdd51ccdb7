//! OpenAI Responses.

mod probe;
mod reply;
mod request;
mod rewrite;

pub struct Responses;
