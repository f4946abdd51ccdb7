//! Budgets, and what is spent and held against them.

pub mod accounts;
pub mod holds;
pub mod quotas;
pub mod spending;
mod stored;
pub mod warnings;
