//! The habits that the planner has learned across conversations.

use anyhow::Result;

use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::state;
use crate::planner::Habits;

const STATE_NAME: &str = "habits";

impl Ledger {
    pub fn habits(&self) -> Result<Habits> {
        let stored = self.read(|db| state::get(db, STATE_NAME))?;
        Ok(stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub fn store_habits(&self, habits: &Habits) -> Result<()> {
        let json = serde_json::to_string(habits)?;
        self.write(LockWait::Brief, |db| state::set(db, STATE_NAME, &json))
    }
}
