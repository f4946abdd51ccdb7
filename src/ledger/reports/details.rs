//! Single sessions, their calls, and their cache misses.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, named_params};
use serde::Serialize;

use crate::ledger::Filter;
use crate::ledger::Ledger;
use crate::ledger::calls::ids::first_id;
use crate::ledger::sql::all;
use crate::ledger::sql::first;
use crate::money::Money;
use crate::planner::{Decision, Lever, describe_miss};
use crate::time::Millis;

const SESSION_COLUMNS: &str =
    "id, project, name, agent, started, ended, held_out, model, tools, instructions";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Session {
    #[serde(skip)]
    pub id: i64,
    pub project: String,
    #[serde(skip)]
    pub name: String,
    pub agent: String,
    #[serde(rename = "started_ms")]
    pub started: Millis,
    #[serde(rename = "ended_ms")]
    pub ended: Millis,
    pub held_out: Option<bool>,
    pub model: Option<String>,
    /// The digests of its tools and of its instruction files.
    #[serde(skip)]
    pub harness: Option<(i64, i64)>,
}

#[derive(Debug, Serialize)]
pub struct CallDetail {
    /// As text, since it is too large for a JavaScript number.
    pub id: String,
    pub at_ms: Millis,
    pub subagent: String,
    pub conversation: Option<String>,
    pub model: String,
    pub purpose: String,
    pub ending: String,
    pub status: Option<u16>,
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<Money>,
    pub estimated: bool,
    pub duration_ms: Millis,
    pub wait_ms: Option<Millis>,
    pub lowered_output_limit: Option<u64>,
    pub miss: Option<MissTotal>,
    pub observed: bool,
    pub net_saved_usd: Money,
    pub makeup: Vec<u64>,
    pub decisions: Vec<Decision>,
}

#[derive(Debug, Serialize)]
pub struct MissTotal {
    pub cause: String,
    pub description: &'static str,
    pub misses: u64,
    pub tokens: u64,
    pub cost_usd: Option<Money>,
}

fn session(row: &rusqlite::Row) -> rusqlite::Result<Session> {
    Ok(Session {
        id: row.get(0)?,
        project: row.get(1)?,
        name: row.get(2)?,
        agent: row.get(3)?,
        started: row.get(4)?,
        ended: row.get(5)?,
        held_out: row.get(6)?,
        model: row.get(7)?,
        harness: row.get::<_, Option<i64>>(8)?.zip(row.get(9)?),
    })
}

pub(in crate::ledger) fn sessions(
    db: &Connection,
    filter: &Filter,
) -> Result<HashMap<i64, Session>> {
    let condition = filter.condition().replace("session IN", "id IN");
    let sql =
        format!("SELECT {SESSION_COLUMNS} FROM sessions WHERE +ended >= :since AND {condition}");
    let values = named_params! {":since": filter.since, ":project": filter.project, ":session": filter.session};
    Ok(all(db, &sql, values, session)?.into_iter().map(|session| (session.id, session)).collect())
}

impl Ledger {
    /// The sessions whose name starts with that text, newest first. An exact name hides the others.
    pub fn find_sessions(&self, start: &str, project: Option<&str>) -> Result<Vec<Session>> {
        let sql = format!(
            "SELECT {SESSION_COLUMNS} FROM sessions WHERE name >= ?1 AND name < ?1 || char(1114111) AND project = coalesce(?2, project)
             AND EXISTS (SELECT 1 FROM totals WHERE session = id AND requests > 0) ORDER BY name = ?1 DESC, ended DESC LIMIT 10"
        );
        let mut found = self.read(|db| all(db, &sql, (start, project), session))?;
        if !start.is_empty() && found.first().is_some_and(|session| session.name == start) {
            found.retain(|session| session.name == start);
        }
        Ok(found)
    }

    /// Each project that was active since then, with its latest session.
    pub fn latest_sessions(&self, since: Millis) -> Result<Vec<(String, String)>> {
        let sql =
            "SELECT project, name, max(ended) FROM sessions WHERE ended >= ? GROUP BY project";
        self.read(|db| all(db, sql, [since], |row| Ok((row.get(0)?, row.get(1)?))))
    }

    /// A session's paid calls, oldest first.
    pub fn calls(&self, session: i64) -> Result<Vec<CallDetail>> {
        let sql = "SELECT id, at, subagent, conversation, model, purpose, ending, status, input, cache_read, cache_write + cache_write_long, output,
            cost, estimated, duration_ms, wait_ms, lowered_output_limit, miss, miss_tokens, miss_cost, observed,
            trimming + repeats + clearing + summaries + markers + lifetimes + renewals + look_backs + retrieval, makeup
            FROM calls WHERE session = ? AND purpose <> 'free' ORDER BY id";
        self.read(|db| {
            let mut calls = all(db, sql, [session], call)?;
            for call in &mut calls {
                let stored = all(
                    db,
                    "SELECT lever, reason FROM decisions WHERE call = ?",
                    [call.id.parse::<i64>()?],
                    |row| {
                        let reason = row.get(1)?;
                        Ok(Lever::named(row.get_ref(0)?.as_str()?)
                            .map(|lever| Decision { lever, reason }))
                    },
                )?;
                call.decisions = stored.into_iter().flatten().collect();
            }
            Ok(calls)
        })
    }

    /// Cache misses by cause, dearest first.
    pub fn misses(&self, filter: &Filter) -> Result<Vec<MissTotal>> {
        let sql = format!(
            "SELECT miss, count(*), sum(miss_tokens), sum(miss_cost) FROM calls INDEXED BY misses
             WHERE miss IS NOT NULL AND id >= :from AND {} GROUP BY miss ORDER BY 4 DESC",
            filter.condition()
        );
        let values = named_params! {":from": first_id(filter.since), ":project": filter.project, ":session": filter.session};
        self.read(|db| {
            all(db, &sql, values, |row| {
                Ok(MissTotal {
                    cause: row.get(0)?,
                    description: describe_miss(row.get_ref(0)?.as_str()?),
                    misses: row.get(1)?,
                    tokens: row.get(2)?,
                    cost_usd: row.get::<_, Option<i64>>(3)?.map(Money),
                })
            })
        })
    }

    /// Changes whenever a call is booked or repriced.
    pub fn revision(&self) -> Result<String> {
        let sql = "SELECT (SELECT max(ended) FROM sessions) || '-' || (SELECT count(*) FROM flights) || '-' ||
            coalesce((SELECT cost FROM spending WHERE account = 'all' ORDER BY quarter DESC LIMIT 1), 0)";
        Ok(self
            .read(|db| first(db, sql, [], |row| row.get::<_, Option<String>>(0)))?
            .flatten()
            .unwrap_or_default())
    }
}

fn call(row: &rusqlite::Row) -> rusqlite::Result<CallDetail> {
    let money = |column: usize| row.get::<_, Option<i64>>(column).map(|nanos| nanos.map(Money));
    let miss = match row.get::<_, Option<String>>(17)? {
        Some(cause) => Some(MissTotal {
            description: describe_miss(&cause),
            cause,
            misses: 1,
            tokens: row.get(18)?,
            cost_usd: money(19)?,
        }),
        None => None,
    };
    Ok(CallDetail {
        id: row.get::<_, i64>(0)?.to_string(),
        at_ms: row.get(1)?,
        subagent: row.get(2)?,
        conversation: row.get::<_, Option<i64>>(3)?.map(|id| id.to_string()),
        model: row.get(4)?,
        purpose: row.get(5)?,
        ending: row.get(6)?,
        status: row.get(7)?,
        input_tokens: row.get(8)?,
        cache_read_tokens: row.get(9)?,
        cache_write_tokens: row.get(10)?,
        output_tokens: row.get(11)?,
        cost_usd: money(12)?,
        estimated: row.get(13)?,
        duration_ms: row.get(14)?,
        wait_ms: row.get(15)?,
        lowered_output_limit: row.get(16)?,
        miss,
        observed: row.get(20)?,
        net_saved_usd: Money(row.get(21)?),
        makeup: row
            .get::<_, Option<String>>(22)?
            .and_then(|json| serde_json::from_str(&json).ok())
            .unwrap_or_default(),
        decisions: Vec::new(),
    })
}
