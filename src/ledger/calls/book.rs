//! Writes a call's row, and all that is derived from it, in one transaction.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use rusqlite::{Connection, params};

use crate::budget::Amount;
use crate::ledger::Call;
use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::Purpose;
use crate::ledger::budgets::budgets;
use crate::ledger::reports::report::MEASURES;
use crate::ledger::reports::sources;
use crate::ledger::sql::first;
use crate::ledger::sql::run;
use crate::pricing::{Tokens, Usage};

impl Ledger {
    /// Books the calls and releases their holds.
    pub fn book<'a>(&self, calls: impl IntoIterator<Item = &'a Call>) -> Result<()> {
        self.write(LockWait::Brief, |db| {
            calls.into_iter().try_for_each(|call| insert(db, call).map(drop))
        })
    }
}

/// Returns false if the call was booked before.
pub(in crate::ledger) fn insert(db: &Connection, call: &Call) -> Result<bool> {
    run(db, "DELETE FROM flights WHERE id = ?", [call.id])?;
    if first(db, "SELECT 1 FROM calls WHERE id = ?", [call.id], |_| Ok(()))?.is_some() {
        return Ok(false);
    }
    let session = session(db, call)?;
    insert_row(db, call, session)?;
    add_to_totals(db, call.id, 1)?;
    for (number, decision) in call.decisions.iter().enumerate() {
        run(
            db,
            "INSERT INTO decisions VALUES (?, ?, ?, ?)",
            params![call.id, number, decision.lever.name(), decision.reason],
        )?;
    }
    let spent = Amount { cost: call.charge, tokens: call.usage.tokens.total() };
    budgets::add_spending(db, &call.caller.accounts(), call.at(), spent)?;
    crate::ledger::budgets::quotas::note_quotas(db, call)?;
    sources::add(db, session, &call.caller.project, call.day, &call.attribution.shares)?;
    Ok(true)
}

fn session(db: &Connection, call: &Call) -> Result<i64> {
    let caller = &call.caller;
    let harness = call
        .attribution
        .harness
        .filter(|_| caller.subagent.is_empty() && call.purpose == Purpose::Agent);
    let sql =
        "INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        started = min(started, excluded.started), ended = max(ended, excluded.ended),
        agent = iif(agent = '', excluded.agent, agent),
        model = coalesce(model, excluded.model), tools = coalesce(tools, excluded.tools),
        instructions = coalesce(instructions, excluded.instructions),
        held_out = CASE WHEN held_out = excluded.held_out THEN held_out END RETURNING id";
    let values = params![
        caller.project,
        caller.session,
        // A runtime's own probe, before the agent's first call, must not name the session's agent.
        if call.purpose == Purpose::Free { "" } else { &caller.agent },
        call.at(),
        call.at() + call.duration_ms,
        caller.held_out,
        harness.map(|_| &call.model),
        harness.map(|(tools, _)| tools.0 as i64),
        harness.map(|(_, files)| files.0 as i64),
    ];
    first(db, sql, values, |row| row.get(0))?.context("the session was not stored")
}

fn insert_row(db: &Connection, call: &Call, session: i64) -> Result<()> {
    static SQL: LazyLock<String> =
        LazyLock::new(|| format!("INSERT INTO calls VALUES (?{})", ", ?".repeat(40)));
    let (tokens, saved, makeup) =
        (call.usage.tokens, call.savings.0.map(|saved| saved.0), &call.attribution.makeup);
    let is_plain =
        Usage { tokens: Tokens::default(), reasoning: 0, ..call.usage.clone() } == Usage::default();
    let values = params![
        call.id,
        session,
        call.caller.subagent,
        call.conversation,
        call.upstream,
        call.model,
        call.purpose.name(),
        call.ending.name(),
        call.status,
        tokens.input,
        tokens.cache_read,
        tokens.cache_write,
        tokens.cache_write_long,
        tokens.output,
        call.usage.reasoning,
        (!is_plain).then(|| serde_json::to_string(&call.usage)).transpose()?,
        call.estimated,
        call.caller.subscription,
        call.cost.map(|cost| cost.0),
        call.fees.0,
        call.charge.0,
        call.first_byte_ms,
        call.duration_ms,
        call.wait_ms,
        call.lowered_output_limit,
        call.starts_prompt,
        call.miss.map(|miss| miss.cause.name()),
        call.miss.map(|miss| miss.tokens),
        call.miss.and_then(|miss| Some(miss.cost?.0)),
        call.observed,
        saved[0],
        saved[1],
        saved[2],
        saved[3],
        saved[4],
        saved[5],
        saved[6],
        saved[7],
        saved[8],
        call.attribution.stale.0,
        (!makeup.is_empty()).then(|| serde_json::to_string(makeup)).transpose()?,
    ];
    run(db, &SQL, values).map(drop)
}

/// Adds a stored call to the totals, or with a `sign` of -1 takes it out.
pub(in crate::ledger) fn add_to_totals(db: &Connection, call: i64, sign: i64) -> Result<()> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        let signed = MEASURES.map(|name| format!("{name} * ?2")).join(", ");
        let sums = MEASURES.map(|name| format!("{name} = {name} + excluded.{name}")).join(", ");
        format!(
            "INSERT INTO totals SELECT quarter, session, subagent, model, observed, {signed} FROM measures WHERE id = ?1 ON CONFLICT DO UPDATE SET {sums}"
        )
    });
    run(db, &SQL, [call, sign]).map(drop)
}
