//! Reranks what LanceDB's indexes return: by words, by vectors, and by rules that suit code.

mod candidates;
mod places;
mod query;
mod results;
mod scorer;
mod scores;
mod versions;

pub use places::{Said, places};
pub use results::{Ranked, results};
