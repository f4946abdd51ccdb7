//! Gemini `generateContent`, which takes its keys in camel case or snake case.

mod reply;
mod request;
mod rewrite;

pub struct Gemini;
