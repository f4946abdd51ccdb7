//! What the ledger says to a person: reports, advice, and where budgets stand.

mod advice;
mod budgets;
mod drift;
mod findings;
mod groups;
mod holdout;
mod what_ifs;

pub use advice::advise;
pub use budgets::{Alert, BudgetStatus, budget_statuses, budgets_in_files};
pub use groups::{Grouping, Groups, Row, report, total};
pub use holdout::{Comparison, Holdout, holdout};
