//! A session's calls, one by one.

use anyhow::Result;
use rusqlite::{Connection, Row};
use serde::Serialize;

use super::misses::MissTotal;
use crate::ledger::database::Ledger;
use crate::ledger::sql::{column_indexes, query_all, query_all_indexed};
use crate::money::Money;
use crate::planner::{Decision, Lever, describe_miss};
use crate::time::Millis;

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

impl Ledger {
    /// A session's paid calls, oldest first.
    pub fn calls(&self, session: i64) -> Result<Vec<CallDetail>> {
        let net_saved = Lever::SAVING.map(Lever::name).join(" + ");
        let sql = format!(
            "SELECT id, at, subagent, conversation, model, purpose, ending, status,
                input, cache_read, cache_write + cache_write_long AS cache_written, output,
                cost, estimated, duration_ms, wait_ms, lowered_output_limit,
                miss, miss_tokens, miss_cost, observed, {net_saved} AS net_saved, makeup
            FROM calls WHERE session = ? AND purpose <> 'free' ORDER BY id"
        );
        self.read(|db| {
            let mut calls = query_all_indexed(db, &sql, [session], read_call)?;
            for call in &mut calls {
                call.decisions = load_decisions(db, call.id.parse()?)?;
            }
            Ok(calls)
        })
    }
}

column_indexes!(CallColumns {
    id,
    at,
    subagent,
    conversation,
    model,
    purpose,
    ending,
    status,
    input,
    cache_read,
    cache_written,
    output,
    cost,
    estimated,
    duration_ms,
    wait_ms,
    lowered_output_limit,
    miss,
    miss_tokens,
    miss_cost,
    observed,
    net_saved,
    makeup
});

/// Leaves the decisions empty.
fn read_call(row: &Row, columns: &CallColumns) -> rusqlite::Result<CallDetail> {
    let id: i64 = row.get(columns.id)?;
    let conversation: Option<i64> = row.get(columns.conversation)?;
    let makeup_json: Option<String> = row.get(columns.makeup)?;
    Ok(CallDetail {
        id: id.to_string(),
        at_ms: row.get(columns.at)?,
        subagent: row.get(columns.subagent)?,
        conversation: conversation.map(|id| id.to_string()),
        model: row.get(columns.model)?,
        purpose: row.get(columns.purpose)?,
        ending: row.get(columns.ending)?,
        status: row.get(columns.status)?,
        input_tokens: row.get(columns.input)?,
        cache_read_tokens: row.get(columns.cache_read)?,
        cache_write_tokens: row.get(columns.cache_written)?,
        output_tokens: row.get(columns.output)?,
        cost_usd: row.get(columns.cost)?,
        estimated: row.get(columns.estimated)?,
        duration_ms: row.get(columns.duration_ms)?,
        wait_ms: row.get(columns.wait_ms)?,
        lowered_output_limit: row.get(columns.lowered_output_limit)?,
        miss: read_miss(row, columns)?,
        observed: row.get(columns.observed)?,
        net_saved_usd: row.get(columns.net_saved)?,
        makeup: makeup_json.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default(),
        decisions: Vec::new(),
    })
}

fn read_miss(row: &Row, columns: &CallColumns) -> rusqlite::Result<Option<MissTotal>> {
    let Some(cause) = row.get::<_, Option<String>>(columns.miss)? else { return Ok(None) };
    Ok(Some(MissTotal {
        description: describe_miss(&cause),
        cause,
        misses: 1,
        tokens: row.get(columns.miss_tokens)?,
        cost_usd: row.get(columns.miss_cost)?,
    }))
}

/// Leaves out those of a lever that this version does not know.
fn load_decisions(db: &Connection, call_id: i64) -> Result<Vec<Decision>> {
    let sql = "SELECT lever, reason FROM decisions WHERE call = ?";
    let decisions = query_all(db, sql, [call_id], |row| {
        let reason = row.get("reason")?;
        let lever = Lever::named(row.get_ref("lever")?.as_str()?);
        Ok(lever.map(|lever| Decision { lever, reason }))
    })?;
    Ok(decisions.into_iter().flatten().collect())
}
