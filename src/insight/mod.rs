//! What the ledger says to a person: reports, advice, and where budgets stand.

mod advice;
mod budgets;
mod drift;
mod groups;
mod holdout;

pub use advice::advise;
pub use budgets::{BudgetStatus, budget_statuses};
pub use groups::{Grouping, Groups, Row, report, total};
pub use holdout::{Comparison, Holdout, holdout};

/// A miss's cause in words, by its stored name.
pub fn describe_miss(cause: &str) -> &str {
    match cause {
        "expired" => "the cache expired in a pause",
        "model_changed" => "the model was switched",
        "tools_changed" => "the tool list changed",
        "system_changed" => "the system prompt changed",
        "setting_changed" => "a setting such as effort changed",
        "agent_compacted" => "the agent compacted or rewrote its history",
        "bursar_compacted" => "Bursar compacted the history",
        "no_markers" => "the request asked for no caching",
        _ => "no cause that Bursar can see",
    }
}
