//! A session's calls, one by one.

use anyhow::Result;
use rusqlite::{Connection, Row};
use serde::Serialize;

use super::misses::MissTotal;
use super::sessions::{self, Session};
use super::totals::SavingColumns;
use crate::ledger::database::Ledger;
use crate::ledger::sql::{column_indexes, query_all, query_all_indexed, query_first};
use crate::money::Money;
use crate::planner::{Decision, Lever, Savings, describe_miss};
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
    pub error_type: Option<String>,
    pub imported: bool,
    #[serde(skip)]
    pub turn: Option<u32>,
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<Money>,
    pub estimated: bool,
    /// A log does not tell.
    pub duration_ms: Option<Millis>,
    pub wait_ms: Option<Millis>,
    pub lowered_output_limit: Option<u64>,
    pub miss: Option<MissTotal>,
    pub observed: bool,
    pub net_saved_usd: Money,
    #[serde(skip)]
    pub savings: Savings,
    pub makeup: Vec<u64>,
    pub decisions: Vec<Decision>,
}

impl CallDetail {
    /// Whether that lever's decisions on this call were not carried out.
    pub fn only_would_have(&self, lever: Lever) -> bool {
        self.observed && Lever::SAVING.contains(&lever)
    }

    /// What to say of a call for which no edit is stored.
    pub fn why_no_edits(&self) -> &'static str {
        let was_edited = Lever::EDITING.iter().any(|lever| self.savings.of(*lever) != Money::ZERO);
        if self.imported {
            "This call was imported from the agent's log. It did not go through Bursar."
        } else if self.observed {
            "Bursar only observed this call. The model got what the agent sent."
        } else if self.purpose != "agent" {
            "This call is Bursar's own."
        } else if was_edited {
            "Its edits are no longer stored: they have expired, were purged, or were taken back later."
        } else {
            "The model got the content that the agent sent."
        }
    }
}

impl Ledger {
    /// A session's paid calls, oldest first.
    pub fn calls(&self, session: i64) -> Result<Vec<CallDetail>> {
        let savings = Lever::SAVING.map(Lever::name).join(", ");
        let sql = format!(
            "SELECT id, at, subagent, conversation, model, purpose, ending, status, error, imported, turn,
                input, cache_read, cache_write + cache_write_long AS cache_written, output,
                cost, estimated, iif(imported, NULL, duration_ms) AS duration_ms, wait_ms, lowered_output_limit,
                miss, miss_tokens, miss_cost, observed, makeup, {savings}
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

    pub fn session_of_call(&self, call: i64) -> Result<Option<Session>> {
        self.read(|db| {
            let id = query_first(db, "SELECT session FROM calls WHERE id = ?", [call], |row| {
                row.get("session")
            })?;
            id.map_or(Ok(None), |id| sessions::by_id(db, id))
        })
    }
}

column_indexes!(FactColumns {
    id,
    at,
    subagent,
    conversation,
    model,
    purpose,
    ending,
    status,
    error,
    imported,
    turn,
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
    makeup
});

/// Leaves the decisions empty.
fn read_call(
    row: &Row,
    (columns, savings): &(FactColumns, SavingColumns),
) -> rusqlite::Result<CallDetail> {
    let savings = savings.read(row)?;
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
        error_type: row.get(columns.error)?,
        imported: row.get(columns.imported)?,
        turn: row.get(columns.turn)?,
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
        net_saved_usd: savings.net(),
        savings,
        makeup: makeup_json.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default(),
        decisions: Vec::new(),
    })
}

fn read_miss(row: &Row, columns: &FactColumns) -> rusqlite::Result<Option<MissTotal>> {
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
