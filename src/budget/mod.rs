//! Budgets: what they cover, when they reset, and whether a call fits. The ledger does the counting.

mod amount;
mod definition;
mod limit;
mod loops;
mod message;
mod retry_words;
mod scope;
mod standing;
#[cfg(test)]
mod tests;
mod verdict;
mod window;

pub use amount::{Dollars, TokenCount};
pub use definition::{Budget, Origin, covering, in_force};
pub use limit::{Amount, Limit};
pub use loops::repeats_at_end;
pub use message::Refusal;
pub use retry_words::without_retry_words;
pub use scope::Scope;
pub use standing::Standing;
pub use verdict::{Verdict, WorstCase, decide};
pub use window::{Period, Window};
