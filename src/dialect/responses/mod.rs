//! OpenAI Responses.

mod reply;
mod request;
mod rewrite;

pub struct Responses;
