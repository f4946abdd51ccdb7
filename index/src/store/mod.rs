//! The LanceDB table that holds the chunks, with its full-text and vector indexes.

mod queries;
mod rows;
mod runtime;
mod table;

pub use queries::TermStatistics;
pub use table::{Store, quoted};
