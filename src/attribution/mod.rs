//! Splits a call's bill over what was in the call. The parts add up exactly.

mod harness;
mod history;
mod label;
mod logged_item;
mod parts;
mod pieces;
mod sections;
mod split;
mod tally;
mod waste;

pub use harness::Harness;
pub use history::History;
pub use label::{Label, MCP_PREFIX, NEW_OUTPUT, Source};
pub use logged_item::LoggedItem;
pub use split::{Attribution, Bill, Share};
pub use tally::SummedShare;
