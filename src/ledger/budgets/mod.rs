#[expect(clippy::module_inception)]
pub mod budgets;
pub mod holds;
pub mod quotas;
