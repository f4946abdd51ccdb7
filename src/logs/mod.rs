//! Reads the logs that agents keep on disk, for `bursar import` and `bursar replay`.
//!
//! Each agent has a reader, which turns its log into the same [`Step`]s.

mod blocks;
mod call;
mod chain;
mod claude_code;
mod codex;
mod documents;
pub mod fields;
mod find;
mod gemini;
mod log;
mod opencode;
mod opencode_store;
mod read;

pub use call::{Keys, LoggedCall, LoggedCaller};
pub use chain::{Block, Sink, Step};
pub use documents::Damage;
pub use find::{Found, find, oldest_first};
pub use log::Log;
pub use read::{read, read_text};
