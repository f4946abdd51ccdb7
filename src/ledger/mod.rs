//! The SQLite ledger: calls, edits, holds and budgets. No other module knows SQL.

mod book;
mod budgets;
mod call;
mod conversations;
mod database;
mod details;
mod flights;
mod journal;
mod owner;
mod report;
mod reprice;
mod sources;
#[cfg(test)]
mod tests;
mod upkeep;

use anyhow::Result;
use rusqlite::Connection;

pub use budgets::{Accounts, Quota, Warning};
pub use call::{Call, Caller, Ending, Purpose};
pub use conversations::{ConversationHead, Redaction, Search, Update};
pub use database::{Ledger, LockWait};
pub use details::{CallDetail, MissTotal, Session};
pub use flights::{Estimate, HoldRequest};
pub use owner::ProxySlot;
pub use report::{Filter, Slice, Totals};
pub use sources::SourceRow;
pub use upkeep::LeverOff;

/// Runs a query, and maps all its rows.
fn all<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    map: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(connection.prepare_cached(sql)?.query_map(parameters, map)?.collect::<Result<_, _>>()?)
}

fn first<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    map: impl FnOnce(&rusqlite::Row) -> rusqlite::Result<T>,
) -> Result<Option<T>> {
    use rusqlite::OptionalExtension;
    Ok(connection.prepare_cached(sql)?.query_row(parameters, map).optional()?)
}

fn run(connection: &Connection, sql: &str, parameters: impl rusqlite::Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(parameters)?)
}
