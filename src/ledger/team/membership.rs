//! Joining and leaving a team, and what was last heard from it.

use anyhow::Result;

use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::{execute, exists};
use crate::ledger::state;

/// The id of the team that the outbox is for.
const TEAM: &str = "team";
const NEWS: &str = "team news";

impl Ledger {
    /// Drops what was kept for any other team. The id is empty for none.
    pub fn switch_team(&self, id: &str) -> Result<()> {
        self.write(LockWait::Long, |db| {
            let is_for_another = state::get(db, TEAM)?.is_some_and(|earlier| earlier != id);
            if is_for_another {
                db.execute_batch("DELETE FROM outbox; DELETE FROM holders")?;
            }
            execute(db, "DELETE FROM state WHERE name = ?", [NEWS])?;
            state::set(db, TEAM, id)
        })
    }

    /// As JSON.
    pub fn team_news(&self) -> Result<Option<String>> {
        self.read(|db| state::get(db, NEWS))
    }

    pub fn store_team_news(&self, json: &str) -> Result<()> {
        self.write(LockWait::Brief, |db| state::set(db, NEWS, json))
    }

    pub fn has_calls_under_way(&self) -> Result<bool> {
        self.read(|db| exists(db, "SELECT 1 FROM flights", []))
    }
}
