//! Writes a call's row, and all that is derived from it, in one transaction.

use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result};
use rusqlite::{Connection, named_params};

use super::call::{Call, Purpose};
use crate::ledger::budgets::{holds, quotas, spending};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::reports::shares::{self, SessionDay};
use crate::ledger::reports::totals;
use crate::ledger::sql::{execute, exists, insert_in_order, insert_statement, query_first};
use crate::ledger::team::outbox;
use crate::ledger::{runs, titles};
use crate::planner::Lever;
use crate::pricing::{Tokens, Usage};

impl Ledger {
    /// Books the calls and releases their holds.
    pub fn book<'a>(&self, calls: impl IntoIterator<Item = &'a Call>) -> Result<()> {
        self.write(LockWait::Brief, |db| book_all(db, calls))?;
        Ok(())
    }
}

/// Returns how many of the calls were not booked before.
pub fn book_all<'a>(db: &Connection, calls: impl IntoIterator<Item = &'a Call>) -> Result<usize> {
    let mut booked = 0;
    for call in calls {
        holds::release(db, call.id)?;
        if !exists(db, "SELECT 1 FROM calls WHERE id = ?", [call.id])? {
            book_new(db, call)?;
            booked += 1;
        }
    }
    Ok(booked)
}

fn book_new(db: &Connection, call: &Call) -> Result<()> {
    let session = upsert_session(db, call)?;
    insert_call(db, call, session)?;
    totals::add_call(db, call.id)?;
    insert_decisions(db, call)?;
    if let Some(title) = &call.title {
        titles::offer(db, session, title)?;
    }
    spending::add(db, &call.caller.accounts(), call.at(), call.spent())?;
    outbox::add(db, call)?;
    quotas::store(db, &call.quotas, call.at())?;
    let session_day = SessionDay { session, project: &call.caller.project, day: call.day };
    shares::add_call(db, session_day, &call.attribution.shares)
}

/// Returns the session's id.
pub fn upsert_session(db: &Connection, call: &Call) -> Result<i64> {
    let caller = &call.caller;
    let is_main_conversation = caller.subagent.is_empty() && call.purpose == Purpose::Agent;
    let harness = if is_main_conversation { call.attribution.harness } else { None };
    let names_model = harness.is_some() || (is_main_conversation && call.imported);
    // A runtime's own probe, before the agent's first call, must not name the session's agent.
    let agent = if call.purpose == Purpose::Free { "" } else { &caller.agent };
    let sql = "INSERT INTO sessions
            (project, name, agent, branch, started, ended, held_out, model, tools, instructions)
        VALUES (:project, :name, :agent, :branch, :started, :ended, :held_out, :model, :tools, :instructions)
        ON CONFLICT DO UPDATE SET
            started = min(started, excluded.started),
            ended = max(ended, excluded.ended),
            agent = iif(agent = '', excluded.agent, agent),
            branch = iif(excluded.branch <> '' AND excluded.ended >= ended, excluded.branch, branch),
            model = coalesce(model, excluded.model),
            tools = coalesce(tools, excluded.tools),
            instructions = coalesce(instructions, excluded.instructions),
            held_out = CASE WHEN held_out = excluded.held_out THEN held_out END
        RETURNING id";
    let values = named_params! {
        ":project": caller.project,
        ":name": caller.session,
        ":agent": agent,
        ":branch": caller.branch,
        ":started": call.at(),
        ":ended": call.at() + call.duration_ms,
        ":held_out": caller.held_out,
        ":model": names_model.then_some(&call.model),
        ":tools": harness.map(|harness| harness.tools),
        ":instructions": harness.map(|harness| harness.instructions),
    };
    let session =
        query_first(db, sql, values, |row| row.get("id"))?.context("the session was not stored")?;
    runs::note_call(db, call, session)?;
    Ok(session)
}

fn insert_call(db: &Connection, call: &Call, session: i64) -> Result<()> {
    static SQL: OnceLock<String> = OnceLock::new();
    static SAVING_PARAMETERS: LazyLock<[String; Lever::SAVING.len()]> =
        LazyLock::new(|| Lever::SAVING.map(|lever| format!(":{}", lever.name())));

    let tokens = call.usage.tokens;
    let values = named_params! {
        ":id": call.id,
        ":session": session,
        ":subagent": call.caller.subagent,
        ":conversation": call.conversation,
        ":upstream": call.upstream,
        ":model": call.model,
        ":purpose": call.purpose.name(),
        ":ending": call.ending.name(),
        ":status": call.status,
        ":error": call.error_type,
        ":answer": call.answer,
        ":turn": call.turn,
        ":branch": call.caller.branch,
        ":run": call.caller.run,
        ":input": tokens.input,
        ":cache_read": tokens.cache_read,
        ":cache_write": tokens.cache_write,
        ":cache_write_long": tokens.cache_write_long,
        ":output": tokens.output,
        ":reasoning": call.usage.reasoning,
        ":usage": usage_json(&call.usage)?,
        ":estimated": call.estimated,
        ":subscription": call.caller.subscription,
        ":cost": call.cost,
        ":fees": call.fees,
        ":charge": call.charge,
        ":first_byte_ms": call.first_byte_ms,
        ":duration_ms": call.duration_ms,
        ":wait_ms": call.wait_ms,
        ":lowered_output_limit": call.lowered_output_limit,
        ":starts_prompt": call.starts_prompt,
        ":miss": call.miss.map(|miss| miss.cause.name()),
        ":miss_tokens": call.miss.map(|miss| miss.tokens),
        ":miss_cost": call.miss.and_then(|miss| miss.cost),
        ":observed": call.observed,
        ":stale": call.attribution.stale,
        ":makeup": makeup_json(&call.attribution.makeup)?,
    };
    let savings = Lever::SAVING.map(|lever| call.savings.of(lever));
    let mut values = values.to_vec();
    for (parameter, saved) in SAVING_PARAMETERS.iter().zip(&savings) {
        values.push((parameter, saved));
    }
    let sql = SQL.get_or_init(|| {
        let columns = values.iter().map(|(parameter, _)| parameter.trim_start_matches(':'));
        insert_statement("calls", &columns.collect::<Vec<_>>())
    });
    insert_in_order(db, sql, &values).map(drop)
}

/// `None` if the columns of tokens say all that there is to say.
pub fn usage_json(usage: &Usage) -> Result<Option<String>> {
    let without_columns = Usage { tokens: Tokens::default(), reasoning: 0, ..usage.clone() };
    if without_columns == Usage::default() {
        return Ok(None);
    }
    Ok(Some(serde_json::to_string(usage)?))
}

pub fn makeup_json(makeup: &[u64]) -> Result<Option<String>> {
    if makeup.is_empty() {
        return Ok(None);
    }
    Ok(Some(serde_json::to_string(makeup)?))
}

fn insert_decisions(db: &Connection, call: &Call) -> Result<()> {
    let sql = "INSERT INTO decisions (call, number, lever, reason)
        VALUES (:call, :number, :lever, :reason)";
    for (number, decision) in call.decisions.iter().enumerate() {
        let values = named_params! {
            ":call": call.id,
            ":number": number,
            ":lever": decision.lever.name(),
            ":reason": decision.reason,
        };
        execute(db, sql, values)?;
    }
    Ok(())
}
