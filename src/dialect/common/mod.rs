//! What the dialects are built from. Nothing here knows which dialects there are.

pub mod errors;
pub mod items;
pub mod openai;
pub mod own_request;
pub mod parameters;
pub mod probe;
pub mod reply;
pub mod rewritten;
