//! Splits a call's bill over what was in the call. The parts add up exactly.

mod harness;
mod label;
mod parts;
mod pieces;
mod sections;
mod split;
mod waste;

pub use harness::Harness;
pub use label::{Label, MCP_PREFIX, Source};
pub use split::{Attribution, Bill, Share};
