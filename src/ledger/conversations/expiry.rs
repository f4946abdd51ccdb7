//! What the proxy has learned, and the removal of what has grown old.

use anyhow::Result;

use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::sql::first;
use crate::ledger::sql::run;
use crate::time::{DAY, Millis};

/// By then every cache that a memory describes has expired.
const MEMORY_LIFE: Millis = 3 * DAY;
/// A clock that has moved this far between two looks is doubted for a while.
const LEAP: Millis = 60 * DAY;
const LEAP_DOUBT: Millis = 7 * DAY;

impl Ledger {
    /// Removes conversations last used before `oldest`, with their edits, and returns their number.
    pub fn expire(&self, oldest: Millis, now: Millis) -> Result<usize> {
        self.write(LockWait::Long, |db| {
            let old = "conversation IN (SELECT id FROM conversations WHERE used < ?1)";
            run(db, &format!("DELETE FROM edits WHERE {old}"), [oldest])?;
            run(
                db,
                &format!("DELETE FROM memories WHERE {old} OR saved < ?2"),
                [oldest, now - MEMORY_LIFE],
            )?;
            run(db, "DELETE FROM conversations WHERE used < ?", [oldest])
        })
    }

    /// Whether the clock may be believed enough to delete by it. One that has leapt may leap back.
    pub fn trusts_clock(&self, now: Millis) -> Result<bool> {
        self.write(LockWait::Brief, |db| {
            let sql = "SELECT value FROM state WHERE name = 'clock'";
            let stored = first(db, sql, [], |row| row.get::<_, String>(0))?;
            let (last, trusted_from): (Millis, Millis) =
                stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or((now, 0));
            let trusted_from =
                if (now - last).abs() > LEAP { now + LEAP_DOUBT } else { trusted_from };
            run(db, "REPLACE INTO state VALUES ('clock', ?)", [format!("[{now},{trusted_from}]")])?;
            Ok(now >= trusted_from)
        })
    }
}
