//! Redactions.

use crate::digest::Digest;
use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::sql::all;
use crate::ledger::sql::run;
use anyhow::Result;
use rusqlite::params;

/// A recipe for each text of a result that held a secret.
pub type Redaction = Vec<Option<crate::planner::Recipe>>;

impl Ledger {
    pub fn store_redaction(&self, item: Digest, redaction: &Redaction) -> Result<()> {
        let values = params![item.0 as i64, serde_json::to_string(redaction)?];
        self.write(LockWait::Long, |db| {
            run(db, "INSERT OR IGNORE INTO redactions VALUES (NULL, ?, ?)", values).map(drop)
        })
    }

    /// Those with a higher number, in order.
    pub fn redactions_after(&self, number: i64) -> Result<Vec<(i64, Digest, Redaction)>> {
        let read = |row: &rusqlite::Row| {
            Ok((
                row.get(0)?,
                Digest(row.get::<_, i64>(1)? as u64),
                serde_json::from_str(row.get_ref(2)?.as_str()?).unwrap_or_default(),
            ))
        };
        self.read(|db| {
            all(db, "SELECT * FROM redactions WHERE number > ? ORDER BY number", [number], read)
        })
    }
}
