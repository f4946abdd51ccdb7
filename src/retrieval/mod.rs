//! The code index, as the rest of Bursar sees it. `bursar-index` does the work, in its own process.

mod child;
mod indexes;
mod program;

pub use child::Indexer;
pub use indexes::{indexes, root_for};
pub use program::{command, flags, program};
