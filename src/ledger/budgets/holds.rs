//! Admits a call: checks its budgets and takes its hold in one transaction. A hold is a row
//! of `flights`, which stays until the call is booked.

use std::path::PathBuf;

use anyhow::Result;
use jiff::tz::TimeZone;
use rusqlite::{Connection, Row, named_params};
use serde::{Deserialize, Serialize};

use super::accounts::Accounts;
use super::waits::{self, Ticket};
use super::{checkouts, stored};
use crate::budget::{
    self, ASSUMED_ANSWER, Amount, Budget, ENOUGH_ANSWERS, Lines, Standing, Turn, Verdict, WorstCase,
};
use crate::ledger::calls::call::Call;
use crate::ledger::calls::ids::{COUNTER_BITS, SLOTS};
use crate::ledger::conversations::edits::{self, Update};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::{execute, query_all, query_first};
use crate::money::Money;
use crate::time::Millis;

/// An answer is recent if it is among this many latest calls, to any model.
const RECENT_CALLS: u32 = 500;

/// What is stored for a call under way.
#[derive(Serialize, Deserialize)]
pub struct CrashEstimate {
    /// With its prompt, and no output.
    pub call: Call,
    pub output_limit: u64,
    /// The cost of one token.
    pub output_rate: Money,
}

impl CrashEstimate {
    /// The row. The call is taken to have written as much as the model's longest recent answer.
    pub fn into_call(self, longest: Option<u64>) -> Call {
        let output = longest.unwrap_or(ASSUMED_ANSWER).min(self.output_limit);
        let output_cost = self.output_rate.times(output as f64);
        let mut call = self.call;
        call.usage.tokens.output = output;
        call.cost = call.cost.map(|prompt_cost| prompt_cost + output_cost);
        call.charge += output_cost;
        if let Some((_, share)) = call.attribution.shares.first_mut() {
            share.output = output;
            share.cost += output_cost;
        }
        call
    }
}

/// A call that asks to leave.
pub struct HoldRequest<'a> {
    pub accounts: &'a Accounts,
    pub worst_case: &'a WorstCase,
    /// Those from the settings and the repository.
    pub file_budgets: &'a [Budget],
    /// Where the team's budgets stand for this proxy.
    pub team_standings: &'a [Standing],
    /// The roots of the checkouts that some of those come from.
    pub checkouts: &'a [PathBuf],
    pub turn: Turn,
    pub ticket: Ticket,
    pub now: Millis,
    pub zone: &'a TimeZone,
    /// Stored in the same transaction, whatever the verdict.
    pub update: Option<Update<'a>>,
}

impl Ledger {
    /// On `Verdict::Go` the hold stays until the call is booked. `estimate` makes the row to book
    /// after a crash, given the output limit.
    pub fn reserve(
        &self,
        request: &HoldRequest,
        lock_wait: LockWait,
        estimate: impl FnOnce(u64) -> CrashEstimate,
    ) -> Result<Verdict> {
        self.write(lock_wait, |db| {
            if let Some(update) = request.update {
                edits::store(db, update)?;
            }
            for root in request.checkouts {
                checkouts::note(db, &request.accounts.project, root)?;
            }
            let verdict = decide(db, request)?;
            waits::note(db, request.ticket, &verdict, request.now)?;
            if let Verdict::Go { output_limit, hold } = verdict {
                insert(db, request.accounts, hold, &estimate(output_limit))?;
            }
            Ok(verdict)
        })
    }

    /// The verdict that a call would get now. Nothing is stored.
    pub fn verdict(&self, request: &HoldRequest) -> Result<Verdict> {
        self.read(|db| decide(db, request))
    }
}

fn decide(db: &Connection, request: &HoldRequest) -> Result<Verdict> {
    let HoldRequest { accounts, worst_case, file_budgets, turn, ticket, now, zone, .. } = *request;
    let mut standings = stored::standings(db, file_budgets, accounts, now, zone)?;
    standings.extend_from_slice(request.team_standings);
    let lines =
        if standings.is_empty() { Lines::default() } else { waits::lines(db, ticket, now)? };
    Ok(budget::decide(&standings, worst_case, turn, &lines))
}

fn insert(
    db: &Connection,
    accounts: &Accounts,
    hold: Amount,
    estimate: &CrashEstimate,
) -> Result<()> {
    let sql = "INSERT INTO flights (id, project_account, session_account, cost, tokens, estimate)
        VALUES (:id, :project_account, :session_account, :cost, :tokens, :estimate)";
    let values = named_params! {
        ":id": estimate.call.id,
        ":project_account": accounts.of_project,
        ":session_account": accounts.of_session,
        ":cost": hold.cost,
        ":tokens": hold.tokens,
        ":estimate": serde_json::to_string(estimate)?,
    };
    execute(db, sql, values)?;
    Ok(())
}

pub fn release(db: &Connection, call_id: i64) -> Result<()> {
    execute(db, "DELETE FROM flights WHERE id = ?", [call_id])?;
    Ok(())
}

/// The rows to book for the holds of a proxy that has died.
pub fn estimated_calls(db: &Connection, slot_number: u32) -> Result<Vec<Call>> {
    let sql = format!("SELECT estimate FROM flights WHERE (id >> {COUNTER_BITS}) % {SLOTS} = ?");
    let stored: Vec<String> = query_all(db, &sql, [slot_number], |row| row.get("estimate"))?;
    let mut calls = Vec::new();
    for json in stored {
        let estimate: CrashEstimate = serde_json::from_str(&json)?;
        let longest = longest_recent_answer(db, &estimate.call.model)?;
        calls.push(estimate.into_call(longest));
    }
    Ok(calls)
}

/// In tokens. `None` while too few answers are known.
fn longest_recent_answer(db: &Connection, model: &str) -> Result<Option<u64>> {
    let sql = format!(
        "SELECT count(*) AS answers, max(output) AS longest
        FROM (SELECT model, ending, purpose, output FROM calls ORDER BY id DESC LIMIT {RECENT_CALLS})
        WHERE model LIKE ? || '%' AND ending = 'complete' AND purpose = 'agent'"
    );
    let read_longest = |row: &Row| {
        let answers: usize = row.get("answers")?;
        if answers >= ENOUGH_ANSWERS { row.get("longest") } else { Ok(None) }
    };
    Ok(query_first(db, &sql, [model], read_longest)?.flatten())
}
