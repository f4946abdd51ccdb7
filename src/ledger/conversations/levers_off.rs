//! Levers that misbehaved with a model, and are turned off for it.

use anyhow::Result;
use rusqlite::{Row, named_params};
use serde::Serialize;

use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::{execute, query_all};
use crate::planner::Lever;
use crate::time::{DAY, Millis};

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
        let sql = "REPLACE INTO levers_off (upstream, model, lever, reason, at)
            VALUES (:upstream, :model, :lever, :reason, :at)";
        let values = named_params! {
            ":upstream": off.upstream,
            ":model": off.model,
            ":lever": off.lever.name(),
            ":reason": off.reason,
            ":at": off.at,
        };
        self.write(LockWait::Long, |db| execute(db, sql, values))?;
        Ok(())
    }

    pub fn levers_off(&self, now: Millis) -> Result<Vec<LeverOff>> {
        let sql = "SELECT upstream, model, lever, reason, at FROM levers_off WHERE at > ?";
        self.read(|db| query_all(db, sql, [now - LEVER_REST], read_lever_off))
    }
}

fn read_lever_off(row: &Row) -> rusqlite::Result<LeverOff> {
    let lever_name = row.get_ref("lever")?.as_str()?;
    let lever = Lever::named(lever_name).ok_or(rusqlite::Error::InvalidQuery)?;
    Ok(LeverOff {
        upstream: row.get("upstream")?,
        model: row.get("model")?,
        lever,
        reason: row.get("reason")?,
        at: row.get("at")?,
    })
}
