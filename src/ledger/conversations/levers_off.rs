//! The levers that are turned off, each for one kind of caller or for all.

use anyhow::Result;
use rusqlite::{Connection, Row, named_params};
use serde::Serialize;

use super::records::RecordKey;
use crate::ledger::database::Ledger;
use crate::ledger::sql::{execute, query_all};
use crate::money::Money;
use crate::planner::Lever;
use crate::time::Millis;

#[derive(Clone, Debug, Serialize)]
pub struct LeverOff {
    /// With an empty caller, it is off for all callers in all projects.
    #[serde(flatten)]
    pub key: RecordKey,
    pub lever: Lever,
    pub reason: String,
    pub at: Millis,
    pub until: Millis,
    /// All that the lever had saved there by then.
    pub net_usd: Option<Money>,
}

impl Ledger {
    /// Leaves out any lever that this version does not know.
    pub fn levers_off(&self, now: Millis) -> Result<Vec<LeverOff>> {
        let sql = "SELECT upstream, model, project, caller, lever, reason, at, until, net
            FROM levers_off WHERE until > ?";
        let levers = self.read(|db| query_all(db, sql, [now], read_lever_off))?;
        Ok(levers.into_iter().flatten().collect())
    }

    /// The same, less those that are off only in other projects.
    pub fn levers_off_in(&self, project: Option<&str>, now: Millis) -> Result<Vec<LeverOff>> {
        let mut levers = self.levers_off(now)?;
        if let Some(project) = project {
            levers.retain(|off| off.key.caller.is_empty() || off.key.project == project);
        }
        Ok(levers)
    }
}

pub fn store(db: &Connection, off: &LeverOff) -> Result<()> {
    let sql = "REPLACE INTO levers_off
            (upstream, model, project, caller, lever, reason, at, until, net)
        VALUES (:upstream, :model, :project, :caller, :lever, :reason, :at, :until, :net)";
    let values = named_params! {
        ":upstream": off.key.upstream,
        ":model": off.key.model,
        ":project": off.key.project,
        ":caller": off.key.caller,
        ":lever": off.lever.name(),
        ":reason": off.reason,
        ":at": off.at,
        ":until": off.until,
        ":net": off.net_usd,
    };
    execute(db, sql, values)?;
    Ok(())
}

fn read_lever_off(row: &Row) -> rusqlite::Result<Option<LeverOff>> {
    let Some(lever) = Lever::named(row.get_ref("lever")?.as_str()?) else { return Ok(None) };
    let key = RecordKey {
        upstream: row.get("upstream")?,
        model: row.get("model")?,
        project: row.get("project")?,
        caller: row.get("caller")?,
    };
    Ok(Some(LeverOff {
        key,
        lever,
        reason: row.get("reason")?,
        at: row.get("at")?,
        until: row.get("until")?,
        net_usd: row.get("net")?,
    }))
}
