//! The ids under which this home's proxies take leases, so that those of one that dies are given back.

use anyhow::Result;
use rusqlite::{Connection, params};

use crate::ledger::database::Ledger;
use crate::ledger::sql::{execute, exists, query_all};

pub fn add(db: &Connection, slot: u32, id: i64) -> Result<()> {
    execute(db, "REPLACE INTO holders (id, slot, has_ended) VALUES (?, ?, 0)", params![id, slot])?;
    Ok(())
}

pub fn is_open(db: &Connection, slot: u32) -> Result<bool> {
    exists(db, "SELECT 1 FROM holders WHERE slot = ? AND NOT has_ended", [slot])
}

/// To be called in the transaction that books what the slot's last proxy left.
pub fn end(db: &Connection, slot: u32) -> Result<()> {
    execute(db, "UPDATE holders SET has_ended = 1 WHERE slot = ?", [slot])?;
    Ok(())
}

pub fn ended(db: &Connection) -> Result<Vec<i64>> {
    query_all(db, "SELECT id FROM holders WHERE has_ended", [], |row| row.get("id"))
}

pub fn remove(db: &Connection, id: i64) -> Result<()> {
    execute(db, "DELETE FROM holders WHERE id = ?", [id])?;
    Ok(())
}

impl Ledger {
    /// Those of running proxies too.
    pub fn all_holders(&self) -> Result<Vec<i64>> {
        self.read(|db| query_all(db, "SELECT id FROM holders", [], |row| row.get("id")))
    }
}
