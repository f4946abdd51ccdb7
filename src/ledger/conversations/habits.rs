//! Habits.

use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::sql::first;
use crate::ledger::sql::run;
use crate::planner::Habits;
use anyhow::Result;

impl Ledger {
    pub fn habits(&self) -> Result<Habits> {
        let stored = self.read(|db| {
            first(db, "SELECT value FROM state WHERE name = 'habits'", [], |row| {
                row.get::<_, String>(0)
            })
        })?;
        Ok(stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub fn store_habits(&self, habits: &Habits) -> Result<()> {
        let json = serde_json::to_string(habits)?;
        self.write(LockWait::Brief, |db| {
            run(db, "REPLACE INTO state VALUES ('habits', ?)", [json]).map(drop)
        })
    }
}
