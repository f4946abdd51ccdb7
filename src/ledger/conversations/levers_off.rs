//! Levers that misbehaved.

use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::sql::all;
use crate::ledger::sql::run;
use crate::planner::Lever;
use crate::time::{DAY, Millis};
use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

/// A lever that misbehaved is tried again after this long.
const LEVER_REST: Millis = 7 * DAY;

#[derive(Clone, Debug, Serialize)]
pub struct LeverOff {
    pub upstream: String,
    pub model: String,
    pub lever: Lever,
    pub reason: String,
    pub at: Millis,
}

impl Ledger {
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
}
