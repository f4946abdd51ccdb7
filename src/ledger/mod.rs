//! The SQLite ledger: calls, edits, holds and budgets. No other module knows SQL.

mod book;
mod budgets;
mod call;
mod conversations;
mod details;
mod flights;
mod owner;
mod report;
mod reprice;
mod sources;
#[cfg(test)]
mod tests;
mod upkeep;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use budgets::{Accounts, Quota, Warning};
pub use call::{Call, Caller, Ending, Purpose};
pub use conversations::{Candidate, Redaction, Search};
pub use details::{CallDetail, MissTotal, Session};
pub use flights::{Estimate, Flight};
pub use owner::Owner;
pub use report::{Filter, Slice, Totals};
pub use sources::SourceRow;
pub use upkeep::LeverOff;

use crate::home::{Home, private_file};

/// Each script takes the ledger to the next format. A released one must never change.
const MIGRATIONS: [&str; 1] = [include_str!("schema_1.sql")];
const MAX_IDLE_READERS: usize = 4;

/// How long a write may wait for another writer.
#[derive(Clone, Copy)]
pub enum Patience {
    /// An agent is waiting.
    Brief,
    Long,
}

impl Patience {
    fn duration(self) -> Duration {
        match self {
            Self::Brief => Duration::from_millis(500),
            Self::Long => Duration::from_secs(5),
        }
    }
}

/// Its methods block, so the proxy calls them off the async threads.
pub struct Ledger {
    path: PathBuf,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

impl Ledger {
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.ledger();
        let open = || {
            // SQLite gives its other files the mode of this one.
            if !path.exists() {
                private_file(&path)?;
            }
            let mut writer = connect(&path)?;
            migrate(&mut writer)?;
            anyhow::Ok(writer)
        };
        let writer = open().map_err(|error| {
            let remedy = match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
                Some(rusqlite::ErrorCode::NotADatabase | rusqlite::ErrorCode::DatabaseCorrupt) => {
                    "; move it away to start a new one, and try `sqlite3 FILE .recover` on it"
                }
                _ => "",
            };
            anyhow::anyhow!("cannot open the ledger {}: {error}{remedy}", path.display())
        })?;
        Ok(Self { path, writer: Mutex::new(writer), readers: Mutex::default() })
    }

    /// Runs `work` in one transaction that holds the write lock from its start.
    fn write<T>(
        &self,
        patience: Patience,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut writer =
            self.writer.try_lock_for(patience.duration()).context("database is busy")?;
        writer.busy_timeout(patience.duration())?;
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    /// Runs `work` on one snapshot. Readers never wait for a writer.
    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let mut reader = idle.map_or_else(|| connect(&self.path), Ok)?;
        let result = work(&*reader.transaction()?);
        let mut readers = self.readers.lock();
        if readers.len() < MAX_IDLE_READERS {
            readers.push(reader);
        }
        result
    }
}

fn connect(path: &std::path::Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Patience::Long.duration())?;
    connection.set_prepared_statement_cache_capacity(64);
    // A commit survives any crash of ours. A power cut may lose the last ones, but nothing older.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = FAST")?;
    // A checkpoint waits for the disk, so the proxy makes them off the request path. This is the backstop.
    connection.pragma_update(None, "wal_autocheckpoint", 20_000)?;
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let format = |connection: &Connection| {
        let format: usize =
            connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            format <= MIGRATIONS.len(),
            "it has format {format}, from a newer Bursar; upgrade this one"
        );
        Ok(format)
    };
    if format(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    // SQLite does not wait for the lock that this switch needs, and another process may be starting too.
    let mut tries = 0;
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        tries += 1;
        ensure!(tries < 100, error);
        std::thread::sleep(Duration::from_millis(20));
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for script in &MIGRATIONS[format(&transaction)?..] {
        transaction.execute_batch(script)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
    Ok(transaction.commit()?)
}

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
