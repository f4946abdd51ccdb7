//! Removes the conversations that have grown old.

use anyhow::Result;

use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::execute;
use crate::ledger::state;
use crate::time::{DAY, Millis};

/// By then every cache that a memory describes has expired.
const MEMORY_LIFE: Millis = 3 * DAY;
/// A clock that has moved this far between two looks is doubted for a while.
const LEAP: Millis = 60 * DAY;
const LEAP_DOUBT: Millis = 7 * DAY;
/// Holds a JSON list: when the clock was last looked at, and from when it is trusted.
const CLOCK_STATE_NAME: &str = "clock";

impl Ledger {
    /// Removes conversations last used before `oldest`, with their edits, and returns their number.
    pub fn expire(&self, oldest: Millis, now: Millis) -> Result<usize> {
        let is_old = "conversation IN (SELECT id FROM conversations WHERE used < ?1)";
        let delete_edits = format!("DELETE FROM edits WHERE {is_old}");
        let delete_memories = format!("DELETE FROM memories WHERE {is_old} OR saved < ?2");
        self.write(LockWait::Long, |db| {
            execute(db, &delete_edits, [oldest])?;
            execute(db, &delete_memories, [oldest, now - MEMORY_LIFE])?;
            execute(db, "DELETE FROM records WHERE saved < ?", [oldest])?;
            execute(db, "DELETE FROM levers_off WHERE until < ?", [now])?;
            execute(db, "DELETE FROM conversations WHERE used < ?", [oldest])
        })
    }

    /// Whether the clock may be believed enough to delete by it. One that has leapt may leap back.
    pub fn trusts_clock(&self, now: Millis) -> Result<bool> {
        self.write(LockWait::Brief, |db| {
            let stored = state::get(db, CLOCK_STATE_NAME)?;
            let clock = stored.and_then(|json| serde_json::from_str(&json).ok());
            let (last_look, mut trusted_from): (Millis, Millis) = clock.unwrap_or((now, 0));
            if (now - last_look).abs() > LEAP {
                trusted_from = now + LEAP_DOUBT;
            }
            state::set(db, CLOCK_STATE_NAME, &format!("[{now},{trusted_from}]"))?;
            Ok(now >= trusted_from)
        })
    }
}
