//! How much of a subscription is used.

use anyhow::Result;
use rusqlite::{Connection, Row, named_params, params};
use serde::{Deserialize, Serialize};

use crate::ledger::database::Ledger;
use crate::ledger::sql::{execute, query_all};
use crate::time::{DAY, Millis};

/// A window whose reset the provider did not give is shown for this long.
const ASSUMED_WINDOW: Millis = DAY;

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
        let sql = "SELECT upstream, name, used_percent, resets FROM quotas
            WHERE coalesce(resets, seen + ?) > ? ORDER BY upstream, name";
        self.read(|db| query_all(db, sql, params![ASSUMED_WINDOW, now], read_quota))
    }
}

fn read_quota(row: &Row) -> rusqlite::Result<Quota> {
    Ok(Quota {
        upstream: row.get("upstream")?,
        window: row.get("name")?,
        used_percent: row.get("used_percent")?,
        resets: row.get("resets")?,
    })
}

pub fn store(db: &Connection, quotas: &[Quota], seen: Millis) -> Result<()> {
    let sql = "REPLACE INTO quotas (upstream, name, used_percent, resets, seen)
        VALUES (:upstream, :name, :used_percent, :resets, :seen)";
    for quota in quotas {
        let values = named_params! {
            ":upstream": quota.upstream,
            ":name": quota.window,
            ":used_percent": quota.used_percent,
            ":resets": quota.resets,
            ":seen": seen,
        };
        execute(db, sql, values)?;
    }
    Ok(())
}
