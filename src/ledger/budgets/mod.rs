//! Budgets, and what is spent and held against them.

pub mod accounts;
#[expect(clippy::module_inception, reason = "named after its table")]
mod budgets;
pub mod holds;
pub mod quotas;
pub mod spending;
pub mod warnings;
