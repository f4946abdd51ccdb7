//! JSON read in place and edited by splicing, so that bytes we do not edit stay as they came.
//!
//! `serde_json` cannot do this job: it refuses lone surrogates and rewrites numbers and escapes.

mod scan;
mod splice;
#[cfg(test)]
mod tests;
mod text;
mod value;
mod values;

pub use scan::Document;
pub use splice::Splices;
pub use text::{RawOffsets, quote, unescape};
pub use value::Value;
pub use values::Values;
