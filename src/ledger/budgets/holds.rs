//! Admits a call: checks its budgets and reserves its worst case in one transaction.

use anyhow::Result;
use jiff::tz::TimeZone;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::budget::{self, Budget, Verdict, WorstCase};
use crate::ledger::Accounts;
use crate::ledger::Call;
use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::Update;
use crate::ledger::budgets::budgets;
use crate::ledger::conversations::conversations;
use crate::ledger::sql::first;
use crate::ledger::sql::run;
use crate::money::Money;
use crate::time::Millis;

/// A call cut off by a crash is taken to have written as much as the model's longest recent answer,
/// or this much while too few answers are known.
const ASSUMED_OUTPUT: u64 = 4096;
const ENOUGH_ANSWERS: u64 = 10;

/// What is stored for a call under way.
#[derive(Serialize, Deserialize)]
pub struct Estimate {
    /// With its prompt, and no output.
    pub call: Call,
    pub output_limit: u64,
    /// The cost of one token.
    pub output_rate: Money,
}

impl Estimate {
    pub(in crate::ledger) fn into_row(self, db: &Connection) -> Result<Call> {
        let sql =
            "SELECT count(*), max(output) FROM (SELECT * FROM calls ORDER BY id DESC LIMIT 500)
            WHERE model LIKE ? || '%' AND ending = 'complete' AND purpose = 'agent'";
        let recent = first(db, sql, [&self.call.model], |row| {
            Ok((row.get::<_, u64>(0)?, row.get::<_, Option<u64>>(1)?))
        })?;
        let longest = recent
            .filter(|(answers, _)| *answers >= ENOUGH_ANSWERS)
            .and_then(|(_, longest)| longest);
        Ok(self.with_output(longest))
    }

    /// The row, given the model's longest recent answer if that is known.
    pub fn with_output(self, longest: Option<u64>) -> Call {
        let (mut call, output) =
            (self.call, longest.unwrap_or(ASSUMED_OUTPUT).min(self.output_limit));
        let cost = self.output_rate.times(output as f64);
        call.usage.tokens.output = output;
        (call.cost, call.charge) = (call.cost.map(|prompt| prompt + cost), call.charge + cost);
        if let Some((_, share)) = call.attribution.shares.first_mut() {
            (share.output, share.cost) = (output, share.cost + cost);
        }
        call
    }
}

/// A call that asks to leave.
pub struct HoldRequest<'a> {
    pub accounts: &'a Accounts,
    pub worst_case: &'a WorstCase,
    /// Budgets from outside the ledger.
    pub others: &'a [Budget],
    pub may_wait: bool,
    pub now: Millis,
    pub zone: &'a TimeZone,
    /// Stored in the same transaction, whatever the verdict.
    pub update: Option<Update<'a>>,
}

impl Ledger {
    /// Whether a session has calls that are not yet booked.
    pub fn has_unbooked_calls(&self, accounts: &Accounts) -> Result<bool> {
        let sql = "SELECT 1 FROM flights WHERE session_account = ?";
        Ok(self.read(|db| first(db, sql, [&accounts.of_session], |_| Ok(())))?.is_some())
    }

    /// On `Verdict::Go` the hold stays until the call is booked. `estimate` makes the row to book
    /// after a crash, given the output limit.
    pub fn reserve(
        &self,
        flight: &HoldRequest,
        patience: LockWait,
        estimate: impl FnOnce(u64) -> Estimate,
    ) -> Result<Verdict> {
        let HoldRequest { accounts, worst_case, now, zone, .. } = *flight;
        self.write(patience, |db| {
            flight.update.map(|update| conversations::store(db, update)).transpose()?;
            let all = budgets::in_force(db, flight.others)?;
            let standings = budget::covering(&all, &accounts.project)
                .map(|budget| budgets::standing(db, budget, accounts, now, zone));
            let verdict = budget::decide(
                &standings.collect::<Result<Vec<_>>>()?,
                worst_case,
                flight.may_wait,
            );
            if let Verdict::Go(output) = verdict {
                let (hold, estimate) = (worst_case.hold(output), estimate(output));
                let values = params![
                    estimate.call.id,
                    accounts.of_project,
                    accounts.of_session,
                    hold.cost.0,
                    hold.tokens,
                    serde_json::to_string(&estimate)?
                ];
                run(db, "INSERT INTO flights VALUES (?, ?, ?, ?, ?, ?)", values)?;
            }
            Ok(verdict)
        })
    }
}
