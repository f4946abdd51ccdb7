//! What is added to a budget for one window.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::accounts::budget_key;
use crate::budget::{Budget, Standing, Window};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::{execute, query_first};

impl Ledger {
    /// `added` is in the unit of the standings.
    pub fn extend_budgets(&self, standings: &[Standing], added: i64) -> Result<()> {
        let sql = "INSERT INTO extensions (budget, account, start, size) VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET size = size + excluded.size";
        self.write(LockWait::Long, |db| {
            for Standing { budget, account, window, .. } in standings {
                execute(db, sql, params![budget_key(budget), account, window.start, added])?;
            }
            Ok(())
        })
    }
}

pub fn of(db: &Connection, budget: &Budget, account: &str, window: Window) -> Result<i64> {
    let sql = "SELECT size FROM extensions WHERE (budget, account, start) = (?, ?, ?)";
    let key = params![budget_key(budget), account, window.start];
    Ok(query_first(db, sql, key, |row| row.get("size"))?.unwrap_or_default())
}

pub fn remove(db: &Connection, budget: &Budget) -> Result<()> {
    execute(db, "DELETE FROM extensions WHERE budget = ?", [budget_key(budget)])?;
    Ok(())
}
