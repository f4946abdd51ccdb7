//! The stages of a request; `pipeline.rs` puts them in order. No stage calls another.

pub mod admit;
pub mod identify;
pub mod parse;
pub mod plan;
pub mod receive;
pub mod redact;
pub mod relay;
pub mod retry;
pub mod send;
pub mod settle;
pub mod store;
