//! A call's row, and its way into the ledger.

pub mod book;
pub mod call;
pub mod ids;
mod journal;
pub mod proxy_slot;
mod reprice;
