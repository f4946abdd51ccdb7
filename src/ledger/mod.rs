//! The SQLite ledger: calls, edits, holds and budgets. No other module uses SQLite.

mod budgets;
mod calls;
mod conversations;
mod database;
mod imports;
mod quarter;
mod reports;
mod runs;
mod sql;
mod state;
mod team;
#[cfg(test)]
mod tests;
mod titles;
mod write_count;

pub use budgets::accounts::Accounts;
pub use budgets::holds::{CrashEstimate, HoldRequest};
pub use budgets::quotas::Quota;
pub use budgets::refusals::{RefusalTotal, RefusedBy};
pub use budgets::waits::Ticket;
pub use calls::call::{Call, Caller, Ending, Purpose};
pub use calls::ids::time_of as time_of_call;
pub use calls::proxy_slot::ProxySlot;
pub use conversations::edits::{ConversationHead, Search, Update};
pub use conversations::lessons::{Lessons, ModelVerdict};
pub use conversations::levers_off::LeverOff;
pub use conversations::records::RecordKey;
pub use conversations::redactions::Redaction;
pub use database::{Ledger, LockWait};
pub use imports::known::Known;
pub use imports::writer::ImportWriter;
pub use reports::details::CallDetail;
pub use reports::filter::Filter;
pub use reports::misses::MissTotal;
pub use reports::report::Slice;
pub use reports::sessions::Session;
pub use reports::sources::SourceRow;
pub use reports::totals::Totals;
pub use reports::what_ifs::{LargeCall, UnattendedSpend};
pub use team::outbox::{Batch, SharedCall, shared_sums, storable};
