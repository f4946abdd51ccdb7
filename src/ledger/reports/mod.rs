//! What reports read, and the running sums that keep them fast.

pub mod details;
pub mod filter;
pub mod misses;
pub mod report;
pub mod sessions;
pub mod shares;
pub mod sources;
pub mod totals;
pub mod what_ifs;
