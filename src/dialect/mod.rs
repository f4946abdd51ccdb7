//! The wire formats. No other module knows how a request or a reply is laid out.
//!
//! Each dialect is a folder that implements the traits in `wire_format.rs`, and has a line in `registry.rs`.

mod anthropic;
mod chat;
mod common;
mod endpoint;
mod error_shape;
mod gemini;
mod markers;
mod meter;
mod registry;
mod responses;
mod rewrite;
mod transcribe;
mod wire_format;

pub use anthropic::reply::logged_usage as anthropic_usage;
pub use common::errors::{BOUND_THINKING, CLEARING_WORDS, FLEX_WORDS, Fault};
pub use common::items::{parts, tools_in_prompt};
pub use common::own_request::SummaryRequest;
pub use common::parameters::{Parameters, model_in_raw, model_of, session_of};
pub use common::probe::{ProbeRequest, Turn, WrittenProbe};
pub use common::reply::Reply;
pub use common::rewritten::Rewritten;
pub use endpoint::Endpoint;
pub use error_shape::ErrorShape;
pub use meter::Meter;
pub use registry::Dialect;
pub use rewrite::{CacheChoice, Rewriter};
