//! Cuts a file into chunks of whole lines: by syntax, by heading, or else by size.

mod definitions;
mod headings;
mod languages;
mod split;
mod structure;
mod syntax;
#[cfg(test)]
mod tests;
mod types;

pub use languages::{extensions_of, is_code, is_document};
pub use split::{split, text_of};
pub use types::{Chunk, ChunkWithText, Definition, Role, TermCount};
