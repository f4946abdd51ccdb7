//! What must outlive a proxy for conversations to go on as they were.

pub mod edits;
mod expiry;
mod habits;
pub mod lessons;
pub mod levers_off;
pub mod records;
pub mod redactions;
