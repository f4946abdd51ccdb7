//! OpenAI Chat Completions, and the many servers that copy it.

mod reply;
mod request;
mod rewrite;

pub struct Chat;
