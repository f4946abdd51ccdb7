//! Where secrets stood in tool results, so that they are replaced the same way each time.

use anyhow::Result;
use rusqlite::{Row, params};

use crate::digest::Digest;
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::{column_indexes, execute, query_all_indexed};
use crate::planner::Recipe;

/// A recipe for each text of a result that held a secret.
pub type Redaction = Vec<Option<Recipe>>;

column_indexes!(RedactionColumns { number, item, recipes });

impl Ledger {
    pub fn store_redaction(&self, item: Digest, redaction: &Redaction) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO redactions (item, recipes) VALUES (?, ?)";
        let recipes = serde_json::to_string(redaction)?;
        self.write(LockWait::Long, |db| execute(db, sql, params![item, recipes]))?;
        Ok(())
    }

    /// Those with a higher number, in order, each with its number and its result's digest.
    pub fn redactions_after(&self, number: i64) -> Result<Vec<(i64, Digest, Redaction)>> {
        let sql = "SELECT number, item, recipes FROM redactions WHERE number > ? ORDER BY number";
        let read_redaction = |row: &Row, columns: &RedactionColumns| {
            let number = row.get(columns.number)?;
            let item = row.get(columns.item)?;
            let recipes = row.get_ref(columns.recipes)?.as_str()?;
            Ok((number, item, serde_json::from_str(recipes).unwrap_or_default()))
        };
        self.read(|db| query_all_indexed(db, sql, [number], read_redaction))
    }
}
