//! The planner's record of each kind of caller.

use anyhow::Result;
use rusqlite::{Connection, params};
use serde::Serialize;

use crate::ledger::database::Ledger;
use crate::ledger::sql::{execute, query_first};
use crate::planner::Record;
use crate::time::Millis;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct RecordKey {
    pub upstream: String,
    pub model: String,
    pub project: String,
    /// The kind of caller in words, such as "claude-code sub-agents".
    pub caller: String,
}

impl Ledger {
    /// An empty record, if none is stored that can be read.
    pub fn record(&self, key: &RecordKey) -> Result<Record> {
        let sql =
            "SELECT record FROM records WHERE (upstream, model, project, caller) = (?, ?, ?, ?)";
        let values = [&key.upstream, &key.model, &key.project, &key.caller];
        let stored: Option<String> =
            self.quick_read(|db| query_first(db, sql, values, |row| row.get("record")))?;
        Ok(stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }
}

pub fn store(db: &Connection, key: &RecordKey, record: &Record, now: Millis) -> Result<()> {
    let sql = "REPLACE INTO records (upstream, model, project, caller, saved, record)
        VALUES (?, ?, ?, ?, ?, ?)";
    let json = serde_json::to_string(record)?;
    execute(db, sql, params![key.upstream, key.model, key.project, key.caller, now, json])?;
    Ok(())
}
