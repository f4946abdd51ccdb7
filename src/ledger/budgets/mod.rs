//! Budgets, and what is spent and held against them.

pub mod accounts;
mod checkouts;
mod extensions;
pub mod holds;
pub mod quotas;
pub mod refusals;
pub mod spending;
mod stored;
pub mod waits;
mod warnings;
