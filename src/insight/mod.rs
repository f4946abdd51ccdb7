//! What the ledger says to a person: reports, advice, and where budgets stand.

mod advice;
mod budgets;
mod comparison;
mod drift;
mod edits;
mod findings;
mod groups;
mod holdout;
mod sources;
mod team;
mod timetable;
mod what_ifs;

pub use advice::{advise, usual_advice_span};
pub use budgets::{Alert, BudgetStatus, budget_statuses, budgets_in_files};
pub use comparison::Passage;
pub use edits::{CallEdits, ShownEdit};
pub use groups::{Grouping, Groups, Row, report, total};
pub use holdout::{Comparison, Holdout, holdout};
pub use sources::sources;
pub use team::{TeamGrouping, TeamReport, team_report};
pub use timetable::{Interval, Timetable};
