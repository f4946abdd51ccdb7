//! Calls from agents' logs, and what keeps each from counting twice.

pub mod known;
mod rows;
pub mod writer;
