//! What the proxy has learned, and the removal of what has grown old.

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

use super::{Ledger, LockWait, all, first, run};
use crate::planner::{Habits, Lever};
use crate::time::{DAY, Millis};

/// A lever that misbehaved is tried again after this long.
const LEVER_REST: Millis = 7 * DAY;
/// By then every cache that a memory describes has expired.
const MEMORY_LIFE: Millis = 3 * DAY;
/// A clock that has moved this far between two looks is doubted for a while.
const LEAP: Millis = 60 * DAY;
const LEAP_DOUBT: Millis = 7 * DAY;

#[derive(Clone, Debug, Serialize)]
pub struct LeverOff {
    pub upstream: String,
    pub model: String,
    pub lever: Lever,
    pub reason: String,
    pub at: Millis,
}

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

    pub fn turn_off(&self, off: &LeverOff) -> Result<()> {
        let values = params![off.upstream, off.model, off.lever.name(), off.reason, off.at];
        self.write(LockWait::Long, |db| {
            run(db, "REPLACE INTO levers_off VALUES (?, ?, ?, ?, ?)", values).map(drop)
        })
    }

    pub fn levers_off(&self, now: Millis) -> Result<Vec<LeverOff>> {
        let sql = "SELECT upstream, model, lever, reason, at FROM levers_off WHERE at > ?";
        self.read(|db| {
            all(db, sql, [now - LEVER_REST], |row| {
                let lever =
                    Lever::named(row.get_ref(2)?.as_str()?).ok_or(rusqlite::Error::InvalidQuery)?;
                Ok(LeverOff {
                    upstream: row.get(0)?,
                    model: row.get(1)?,
                    lever,
                    reason: row.get(3)?,
                    at: row.get(4)?,
                })
            })
        })
    }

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
