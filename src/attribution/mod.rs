//! Splits a call's bill over what was in the call. The parts add up exactly.

mod harness;
mod label;
mod parts;
mod sections;
mod split;
mod waste;

pub use label::{Label, Source};
pub use split::{Attribution, Bill, Share};
