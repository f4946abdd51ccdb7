//! The calls that wait to be sent to the team. A call enters in the transaction that books it, and
//! leaves once the database has said that it has it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use rusqlite::{Connection, Row, params};
use serde::Serialize;

use super::holders;
use crate::digest::Digest;
use crate::ledger::calls::call::{Call, Purpose};
use crate::ledger::calls::ids::{first_id, time_of};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::reports::totals;
use crate::ledger::sql::{execute, query_all, query_first};
use crate::planner::Lever;
use crate::time::Millis;

const CALLS_PER_BATCH: usize = 500;
/// The database takes no larger number, and a call that it refused would hold up all after it.
const MAX_QUANTITY: i64 = 1_000_000_000_000_000;

/// All that a team learns of a call.
#[derive(Debug, Serialize)]
pub struct SharedCall {
    #[serde(skip)]
    pub local_id: i64,
    /// The same however often it is sent, and from whichever copy of this ledger.
    id: String,
    at_ms: Millis,
    project: String,
    session: String,
    agent: String,
    model: String,
    branch: String,
    tags: Vec<String>,
    observed: bool,
    /// Counts and money, by column.
    #[serde(flatten)]
    quantities: BTreeMap<&'static str, i64>,
}

/// What one transaction of the team's database is given.
#[derive(Default)]
pub struct Batch {
    pub calls: Vec<SharedCall>,
    /// No call is left after these.
    pub is_last: bool,
    /// The proxies that have ended, if no call of theirs is left after these.
    pub ended_holders: Vec<i64>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.ended_holders.is_empty()
    }
}

pub fn add(db: &Connection, call: &Call) -> Result<()> {
    if let Some(project) = &call.caller.team_project
        && call.purpose != Purpose::Free
    {
        execute(
            db,
            "REPLACE INTO outbox (call, project) VALUES (?, ?)",
            params![call.id, project],
        )?;
    }
    Ok(())
}

impl Ledger {
    /// The oldest calls that wait.
    pub fn next_batch(&self) -> Result<Batch> {
        let sql = "SELECT m.*, o.project, s.name AS session_name, s.agent, c.charge, c.answer, c.duration_ms,
                (SELECT json_group_array(tag ORDER BY tag) FROM tags WHERE run = m.run) AS tags
            FROM outbox o CROSS JOIN calls c ON c.id = o.call CROSS JOIN measures m ON m.id = o.call
                CROSS JOIN sessions s ON s.id = m.session
            ORDER BY o.call LIMIT ?";
        let columns = Vec::from_iter(shared_sums().chain(["charge"]));
        self.read(|db| {
            let calls = query_all(db, sql, [CALLS_PER_BATCH], |row| read_call(row, &columns))?;
            let is_last = calls.len() < CALLS_PER_BATCH;
            let ended_holders = if is_last { holders::ended(db)? } else { Vec::new() };
            Ok(Batch { calls, is_last, ended_holders })
        })
    }

    pub fn mark_sent(&self, batch: &Batch) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        self.write(LockWait::Long, |db| {
            for call in &batch.calls {
                execute(db, "DELETE FROM outbox WHERE call = ?", [call.local_id])?;
            }
            batch.ended_holders.iter().try_for_each(|id| holders::remove(db, *id))
        })
    }

    pub fn unsent_calls(&self) -> Result<u64> {
        let sql = "SELECT count(*) AS calls FROM outbox";
        Ok(self.read(|db| query_first(db, sql, [], |row| row.get("calls")))?.unwrap_or_default())
    }

    /// Queues the calls from `since` on, under the name that `team_project` gives each project.
    pub fn share_history(
        &self,
        since: Millis,
        team_project: impl Fn(&str) -> String,
    ) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO outbox (call, project)
            SELECT c.id, ? FROM sessions s JOIN calls c ON c.session = s.id
            WHERE s.project = ? AND c.id >= ? AND c.purpose <> 'free'";
        let of_projects = "SELECT DISTINCT project FROM sessions";
        let projects: Vec<String> =
            self.read(|db| query_all(db, of_projects, [], |row| row.get("project")))?;
        for project in projects {
            let values = params![team_project(&project), project, first_id(since)];
            self.write(LockWait::Long, |db| execute(db, sql, values))?;
        }
        Ok(())
    }

    /// Checkouts in which each project's calls have been made, as far as the ledger knows.
    pub fn known_checkouts(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT substr(scope, 3) AS root FROM conversations WHERE scope GLOB 'd:*'
            UNION SELECT root FROM checkouts";
        self.read(|db| {
            query_all(db, sql, [], |row| row.get::<_, String>("root").map(PathBuf::from))
        })
    }
}

/// The columns that a team's reports add up.
pub fn shared_sums() -> impl Iterator<Item = &'static str> {
    totals::summed_columns().into_iter().filter(|name| *name != "stale")
}

fn read_call(row: &Row, columns: &[&'static str]) -> rusqlite::Result<SharedCall> {
    let text = |name: &str| row.get::<_, String>(name).map(|text| storable(&text));
    let mut quantities = BTreeMap::new();
    for &name in columns {
        let least = if Lever::named(name).is_some() { -MAX_QUANTITY } else { 0 };
        quantities.insert(name, row.get::<_, i64>(name)?.clamp(least, MAX_QUANTITY));
    }
    let local_id: i64 = row.get("id")?;
    let session = text("session_name")?;
    // Another home's call may have the same id, but not all of these too.
    let answer: Option<Digest> = row.get("answer")?;
    let duration = Digest(row.get::<_, i64>("duration_ms")?.cast_unsigned());
    let mark = Digest::of(&session).and(answer.unwrap_or(duration));
    let tags: Vec<String> =
        serde_json::from_str(row.get_ref("tags")?.as_str()?).unwrap_or_default();
    Ok(SharedCall {
        local_id,
        id: format!("{local_id:016x}{:016x}", mark.0),
        at_ms: time_of(local_id),
        project: text("project")?,
        session,
        agent: text("agent")?,
        model: text("model")?,
        branch: text("branch")?,
        tags: tags.iter().map(|tag| storable(tag)).collect(),
        observed: row.get("observed")?,
        quantities,
    })
}

/// A name as the team's database can take it: not too long, and without a zero byte.
pub fn storable(name: &str) -> String {
    crate::agents::clipped_name(name).replace('\0', "\u{fffd}")
}
