//! Prices stored calls again, from their stored usage.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{Connection, params};

use crate::budget::Amount;
use crate::ledger::Accounts;
use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::budgets::budgets;
use crate::ledger::calls::book;
use crate::ledger::calls::ids::{first_id, time_of};
use crate::ledger::reports::report::QUARTER;
use crate::ledger::reports::sources;
use crate::ledger::sql::all;
use crate::ledger::sql::first;
use crate::ledger::sql::run;
use crate::money::{Money, apportion};
use crate::pricing::{PriceTable, Tokens, Usage};
use crate::time::Millis;

/// Small enough that a running proxy never waits long for the ledger.
const BATCH: usize = 1000;

struct Stored {
    id: i64,
    session: i64,
    model: String,
    usage: Usage,
    cost: Option<i64>,
    charge: i64,
}

impl Ledger {
    /// Reprices the calls from `since` on, or only those that have no price. Returns how many
    /// changed, and by how much in all.
    pub fn reprice(
        &self,
        prices: &PriceTable,
        since: Millis,
        only_unpriced: bool,
    ) -> Result<(u64, Money)> {
        let sql = "SELECT id, session, model, cost, charge, usage, input, cache_read, cache_write, cache_write_long, output
            FROM calls WHERE id >= ? ORDER BY id LIMIT ?";
        let (mut from, mut changed, mut difference) = (Some(first_id(since)), 0, Money::ZERO);
        while let Some(start) = from {
            self.write(LockWait::Long, |db| {
                let calls = all(db, sql, params![start, BATCH], stored)?;
                from = calls.last().map(|last| last.id + 1);
                let mut changes: BTreeMap<(i64, Millis), (Money, Money)> = BTreeMap::new();
                for call in calls.iter().filter(|call| !only_unpriced || call.cost.is_none()) {
                    let at = time_of(call.id);
                    let Some(costs) = prices
                        .costs(&call.model, &call.usage, at)
                        .filter(|costs| Some(costs.total().0) != call.cost)
                    else {
                        continue;
                    };
                    book::add_to_totals(db, call.id, -1)?;
                    run(
                        db,
                        "UPDATE calls SET cost = ?1, charge = ?1, fees = ?2 WHERE id = ?3",
                        [costs.total().0, costs.fees.0, call.id],
                    )?;
                    book::add_to_totals(db, call.id, 1)?;
                    let (cost, charge) =
                        changes.entry((call.session, at - at % QUARTER)).or_default();
                    *cost += costs.total() - Money(call.cost.unwrap_or(0));
                    *charge += costs.total() - Money(call.charge);
                    changed += 1;
                }
                for ((session, quarter), (cost, charge)) in changes {
                    spread(db, session, quarter, cost, charge)?;
                    difference += cost;
                }
                Ok(())
            })?;
        }
        Ok((changed, difference))
    }
}

fn stored(row: &rusqlite::Row) -> rusqlite::Result<Stored> {
    let tokens = Tokens {
        input: row.get(6)?,
        cache_read: row.get(7)?,
        cache_write: row.get(8)?,
        cache_write_long: row.get(9)?,
        output: row.get(10)?,
    };
    let usage = row.get::<_, Option<String>>(5)?.and_then(|json| serde_json::from_str(&json).ok());
    Ok(Stored {
        id: row.get(0)?,
        session: row.get(1)?,
        model: row.get(2)?,
        cost: row.get(3)?,
        charge: row.get(4)?,
        usage: usage.unwrap_or(tokens.into()),
    })
}

/// Carries a change of cost into the budgets, and over that day's labels by their tokens.
fn spread(db: &Connection, session: i64, at: Millis, cost: Money, charge: Money) -> Result<()> {
    let names = first(db, "SELECT project, name FROM sessions WHERE id = ?", [session], |row| {
        Ok((row.get(0)?, row.get(1)?))
    })?;
    let (project, name): (String, String) = names.unwrap_or_default();
    budgets::add_spending(
        db,
        &Accounts::new(&project, &name),
        at,
        Amount { cost: charge, tokens: 0 },
    )?;

    // The weights are the usual ratios of the four rates.
    let sql = "SELECT source, name, subject, day, 10 * input + cache_read + 12 * cache_write + 50 * output FROM shares JOIN labels ON label = id
        WHERE session = ?1 AND day = (SELECT max(day) FROM shares WHERE session = ?1 AND day <= ?2)";
    let labels = all(db, sql, [session, at], |row| {
        Ok((
            [row.get::<_, String>(0)?, row.get(1)?, row.get(2)?],
            row.get::<_, Millis>(3)?,
            row.get::<_, u64>(4)?,
        ))
    })?;
    let Some(&(_, day, _)) = labels.first() else { return Ok(()) };
    let parts = apportion(cost.0, &labels.iter().map(|(.., weight)| *weight).collect::<Vec<_>>());
    let shares = labels.iter().zip(parts).map(|((path, ..), part)| {
        (path.each_ref().map(String::as_str), [0, 0, 0, 0, 0, part, 0, 0, 0, 0])
    });
    sources::add_counts(db, session, &project, day, shares)
}
