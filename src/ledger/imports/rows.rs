//! An imported call's row, and its part of the totals. These statements set an import's pace, so they
//! bind only what differs from call to call.

use std::sync::LazyLock;

use anyhow::Result;
use rusqlite::{Connection, named_params};

use crate::ledger::calls::book::{makeup_json, usage_json};
use crate::ledger::calls::call::Call;
use crate::ledger::quarter::quarter_of;
use crate::ledger::reports::totals::{Totals, summed_columns};
use crate::ledger::sql::{add_on_conflict, insert_in_order};
use crate::planner::Lever;
use crate::time::Millis;

/// The levers' columns, and a zero for each.
fn no_savings() -> (String, String) {
    (Lever::SAVING.map(Lever::name).join(", "), Lever::SAVING.map(|_| "0").join(", "))
}

/// Returns false if another call has its id.
pub fn insert(db: &Connection, call: &Call, session: i64) -> Result<bool> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        let (levers, zeros) = no_savings();
        format!(
            "INSERT INTO calls (id, session, subagent, conversation, upstream, model, branch, subscription,
                input, cache_read, cache_write, cache_write_long, output, reasoning, usage, cost, fees,
                wait_ms, starts_prompt, miss, miss_tokens, miss_cost, stale, makeup,
                purpose, ending, imported, logged, estimated, charge, duration_ms, observed, {levers})
            VALUES (:id, :session, :subagent, :conversation, :upstream, :model, :branch, :subscription,
                :input, :cache_read, :cache_write, :cache_write_long, :output, :reasoning, :usage, :cost, :fees,
                :wait_ms, :starts_prompt, :miss, :miss_tokens, :miss_cost, :stale, :makeup,
                'agent', 'complete', 1, 1, 0, 0, 0, 0, {zeros})
            ON CONFLICT DO NOTHING"
        )
    });
    let tokens = call.usage.tokens;
    let values = named_params! {
        ":id": call.id,
        ":session": session,
        ":subagent": call.caller.subagent,
        ":conversation": call.conversation,
        ":upstream": call.upstream,
        ":model": call.model,
        ":branch": call.caller.branch,
        ":subscription": call.caller.subscription,
        ":input": tokens.input,
        ":cache_read": tokens.cache_read,
        ":cache_write": tokens.cache_write,
        ":cache_write_long": tokens.cache_write_long,
        ":output": tokens.output,
        ":reasoning": call.usage.reasoning,
        ":usage": usage_json(&call.usage)?,
        ":cost": call.cost,
        ":fees": call.fees,
        ":wait_ms": call.wait_ms,
        ":starts_prompt": call.starts_prompt,
        ":miss": call.miss.map(|miss| miss.cause.name()),
        ":miss_tokens": call.miss.map(|miss| miss.tokens),
        ":miss_cost": call.miss.and_then(|miss| miss.cost),
        ":stale": call.attribution.stale,
        ":makeup": makeup_json(&call.attribution.makeup)?,
    };
    Ok(insert_in_order(db, &SQL, values)? > 0)
}

/// Calls that belong to one row of `totals`, summed as the view `measures` would have them.
pub struct ImportedSlice {
    quarter: Millis,
    session: i64,
    subagent: String,
    model: String,
    branch: String,
    totals: Totals,
}

impl ImportedSlice {
    pub fn for_call(call: &Call, session: i64) -> Self {
        Self {
            quarter: quarter_of(call.at()),
            session,
            subagent: call.caller.subagent.clone(),
            model: call.model.clone(),
            branch: call.caller.branch.clone(),
            totals: Totals::default(),
        }
    }

    pub fn holds(&self, call: &Call, session: i64) -> bool {
        let caller = &call.caller;
        (self.quarter, self.session, &self.subagent, &self.model, &self.branch)
            == (quarter_of(call.at()), session, &caller.subagent, &call.model, &caller.branch)
    }

    pub fn add(&mut self, call: &Call) {
        let totals = &mut self.totals;
        let cost = call.cost.unwrap_or_default();
        totals.requests += 1;
        totals.input += call.usage.tokens.input;
        totals.cache_read += call.usage.tokens.cache_read;
        totals.cache_write += call.usage.tokens.written();
        totals.output += call.usage.tokens.output;
        totals.cost += cost;
        if call.caller.subscription {
            totals.equivalent += cost;
        }
        totals.unpriced += u64::from(call.cost.is_none());
        totals.prompts += u64::from(call.starts_prompt);
        totals.stale += call.attribution.stale;
    }

    pub fn store(&self, db: &Connection) -> Result<()> {
        static SQL: LazyLock<String> = LazyLock::new(|| {
            let (levers, zeros) = no_savings();
            format!(
                "INSERT INTO totals (quarter, session, subagent, model, branch, requests, imported,
                    input, cache_read, cache_write, output, cost, equivalent, unpriced, prompts, stale,
                    run, observed, estimated, failed, own, {levers})
                VALUES (:quarter, :session, :subagent, :model, :branch, :requests, :requests,
                    :input, :cache_read, :cache_write, :output, :cost, :equivalent, :unpriced, :prompts, :stale,
                    '', 0, 0, 0, 0, {zeros}) {}",
                add_on_conflict(&summed_columns())
            )
        });
        let totals = &self.totals;
        let values = named_params! {
            ":quarter": self.quarter,
            ":session": self.session,
            ":subagent": self.subagent,
            ":model": self.model,
            ":branch": self.branch,
            ":requests": totals.requests,
            ":input": totals.input,
            ":cache_read": totals.cache_read,
            ":cache_write": totals.cache_write,
            ":output": totals.output,
            ":cost": totals.cost,
            ":equivalent": totals.equivalent,
            ":unpriced": totals.unpriced,
            ":prompts": totals.prompts,
            ":stale": totals.stale,
        };
        insert_in_order(db, &SQL, values).map(drop)
    }
}
