//! The SQLite ledger: calls, edits, holds and budgets. No other module knows SQL.

mod budgets;
mod calls;
mod conversations;
mod database;
mod reports;
mod sql;
#[cfg(test)]
mod tests;

pub use budgets::budgets::{Accounts, Warning};
pub use budgets::holds::{Estimate, HoldRequest};
pub use budgets::quotas::Quota;
pub use calls::call::{Call, Caller, Ending, Purpose};
pub use calls::proxy_slot::ProxySlot;
pub use conversations::conversations::{ConversationHead, Search, Update};
pub use conversations::levers_off::LeverOff;
pub use conversations::redactions::Redaction;
pub use database::{Ledger, LockWait};
pub use reports::details::{CallDetail, MissTotal, Session};
pub use reports::report::{Filter, Slice, Totals};
pub use reports::sources::SourceRow;
