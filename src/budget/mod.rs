//! Budgets: what they cover, when they reset, and whether a call fits. The ledger does the counting.

mod amount;
mod definition;
mod limit;
mod loops;
mod refusal;
mod remedy;
mod retry_words;
mod scope;
mod standing;
#[cfg(test)]
mod tests;
mod verdict;
mod warning;
mod window;
mod worst_case;

pub use amount::{Dollars, TokenCount};
pub use definition::{Budget, Origin, covering, in_force};
pub use limit::{Amount, Limit};
pub use loops::repeats_at_end;
pub use refusal::Refusal;
pub use remedy::{extend_command, remove_command};
pub use retry_words::without_retry_words;
pub use scope::Scope;
pub use standing::{Leased, Standing};
pub use verdict::{Lines, Turn, Verdict, decide};
pub use warning::{Warning, WarningCause, highest_threshold_passed};
pub use window::{Period, Window};
pub use worst_case::{ASSUMED_ANSWER, ENOUGH_ANSWERS, OutputLimit, WorstCase};
