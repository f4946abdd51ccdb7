//! Admits a call: checks its budgets and reserves its worst case in one transaction.

use anyhow::Result;
use jiff::tz::TimeZone;
use rusqlite::params;

use super::{Accounts, Call, Ledger, Patience, budgets, run};
use crate::budget::{self, Budget, Demand, Verdict};
use crate::time::Millis;

/// A call that asks to leave.
pub struct Flight<'a> {
    pub accounts: &'a Accounts,
    pub demand: &'a Demand,
    /// Budgets from outside the ledger.
    pub others: &'a [Budget],
    pub may_wait: bool,
    pub now: Millis,
    pub zone: &'a TimeZone,
}

impl Ledger {
    /// On `Verdict::Go` the hold stays until the call is booked. `estimate` makes the row to book
    /// after a crash, given the output limit.
    pub fn reserve(
        &self,
        flight: &Flight,
        patience: Patience,
        estimate: impl FnOnce(u64) -> Call,
    ) -> Result<Verdict> {
        let Flight { accounts, demand, now, zone, .. } = *flight;
        self.write(patience, |db| {
            let all = budgets::in_force(db, flight.others)?;
            let standings = budget::covering(&all, &accounts.project)
                .map(|budget| budgets::standing(db, budget, accounts, now, zone));
            let verdict =
                budget::decide(&standings.collect::<Result<Vec<_>>>()?, demand, flight.may_wait);
            if let Verdict::Go(output) = verdict {
                let (hold, call) = (demand.hold(output), estimate(output));
                let values = params![
                    call.id,
                    accounts.of_project,
                    accounts.of_session,
                    hold.cost.0,
                    hold.tokens,
                    serde_json::to_string(&call)?
                ];
                run(db, "INSERT INTO flights VALUES (?, ?, ?, ?, ?, ?)", values)?;
            }
            Ok(verdict)
        })
    }
}
