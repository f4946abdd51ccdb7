//! Subscription windows.

use crate::ledger::Call;
use crate::ledger::Ledger;
use crate::ledger::sql::all;
use crate::ledger::sql::run;
use crate::time::Millis;
use anyhow::Result;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

/// One of a subscription's usage windows, as the provider's headers last showed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub upstream: String,
    pub window: String,
    pub used_percent: f64,
    pub resets: Option<Millis>,
}

impl Ledger {
    /// The subscription windows that have not yet reset.
    pub fn quotas(&self, now: Millis) -> Result<Vec<Quota>> {
        let sql = "SELECT upstream, name, used_percent, resets FROM quotas WHERE coalesce(resets, seen + 86400000) > ?";
        self.read(|db| {
            all(db, sql, [now], |row| {
                Ok(Quota {
                    upstream: row.get(0)?,
                    window: row.get(1)?,
                    used_percent: row.get(2)?,
                    resets: row.get(3)?,
                })
            })
        })
    }
}

pub(in crate::ledger) fn note_quotas(db: &Connection, call: &Call) -> Result<()> {
    for quota in &call.quotas {
        let values =
            params![quota.upstream, quota.window, quota.used_percent, quota.resets, call.at()];
        run(db, "REPLACE INTO quotas VALUES (?, ?, ?, ?, ?)", values)?;
    }
    Ok(())
}
