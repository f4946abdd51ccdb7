//! Prices stored calls again, from their stored usage.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::ids::{first_id, time_of};
use crate::budget::Amount;
use crate::ledger::budgets::accounts::Accounts;
use crate::ledger::budgets::spending;
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::quarter::quarter_of;
use crate::ledger::reports::{sessions, shares, totals};
use crate::ledger::sql::{column_indexes, execute, query_all_indexed};
use crate::money::Money;
use crate::pricing::{Costs, PriceTable, Tokens, Usage};
use crate::time::Millis;

/// Small enough that a running proxy never waits long for the ledger.
const BATCH: usize = 1000;

struct StoredCall {
    id: i64,
    session: i64,
    model: String,
    usage: Usage,
    cost: Option<Money>,
    /// `None` for an imported call, which no budget counts.
    charge: Option<Money>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SessionQuarter {
    session: i64,
    quarter: Millis,
}

#[derive(Default)]
struct Change {
    cost: Money,
    charge: Money,
}

/// One run over the ledger, with what it has changed so far.
struct Repricing<'a> {
    prices: &'a PriceTable,
    only_unpriced: bool,
    changed_calls: u64,
    difference: Money,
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
        let mut repricing =
            Repricing { prices, only_unpriced, changed_calls: 0, difference: Money::ZERO };
        let mut next_id = Some(first_id(since));
        while let Some(from_id) = next_id {
            next_id = self.write(LockWait::Long, |db| repricing.run_batch(db, from_id))?;
        }
        Ok((repricing.changed_calls, repricing.difference))
    }
}

impl Repricing<'_> {
    /// Returns the id at which the next batch starts, or `None` if no call was left.
    fn run_batch(&mut self, db: &Connection, from_id: i64) -> Result<Option<i64>> {
        let calls = load_batch(db, from_id)?;
        let mut changes: BTreeMap<SessionQuarter, Change> = BTreeMap::new();
        for call in &calls {
            let Some(costs) = self.new_costs(call) else { continue };
            store_costs(db, call.id, &costs)?;
            let quarter = quarter_of(time_of(call.id));
            let key = SessionQuarter { session: call.session, quarter };
            let change = changes.entry(key).or_default();
            change.cost += costs.total() - call.cost.unwrap_or(Money::ZERO);
            change.charge += call.charge.map_or(Money::ZERO, |charge| costs.total() - charge);
            self.changed_calls += 1;
        }
        for (SessionQuarter { session, quarter }, change) in changes {
            update_running_sums(db, session, quarter, &change)?;
            self.difference += change.cost;
        }
        Ok(calls.last().map(|last| last.id + 1))
    }

    /// `None` if the call stays as it is.
    fn new_costs(&self, call: &StoredCall) -> Option<Costs> {
        if self.only_unpriced && call.cost.is_some() {
            return None;
        }
        let costs = self.prices.costs(&call.model, &call.usage, time_of(call.id))?;
        (call.cost != Some(costs.total())).then_some(costs)
    }
}

column_indexes!(CallColumns {
    id,
    session,
    model,
    cost,
    charge,
    usage,
    input,
    cache_read,
    cache_write,
    cache_write_long,
    output,
});

fn load_batch(db: &Connection, from_id: i64) -> Result<Vec<StoredCall>> {
    let sql = "SELECT id, session, model, cost, iif(imported, NULL, charge) AS charge, usage,
            input, cache_read, cache_write, cache_write_long, output
        FROM calls WHERE id >= ? ORDER BY id LIMIT ?";
    query_all_indexed(db, sql, params![from_id, BATCH], read_call)
}

fn read_call(row: &Row, columns: &CallColumns) -> rusqlite::Result<StoredCall> {
    let tokens = Tokens {
        input: row.get(columns.input)?,
        cache_read: row.get(columns.cache_read)?,
        cache_write: row.get(columns.cache_write)?,
        cache_write_long: row.get(columns.cache_write_long)?,
        output: row.get(columns.output)?,
    };
    let usage_json: Option<String> = row.get(columns.usage)?;
    let usage = usage_json.and_then(|json| serde_json::from_str(&json).ok());
    Ok(StoredCall {
        id: row.get(columns.id)?,
        session: row.get(columns.session)?,
        model: row.get(columns.model)?,
        cost: row.get(columns.cost)?,
        charge: row.get(columns.charge)?,
        usage: usage.unwrap_or(tokens.into()),
    })
}

fn store_costs(db: &Connection, call_id: i64, costs: &Costs) -> Result<()> {
    totals::remove_call(db, call_id)?;
    let sql = "UPDATE calls SET cost = ?1, charge = iif(imported, 0, ?1), fees = ?2 WHERE id = ?3";
    execute(db, sql, params![costs.total(), costs.fees, call_id])?;
    totals::add_call(db, call_id)
}

/// Carries a change into the budgets, and into the bill by source.
fn update_running_sums(db: &Connection, id: i64, quarter: Millis, change: &Change) -> Result<()> {
    let session = sessions::by_id(db, id)?.unwrap_or_default();
    let accounts = Accounts::new(&session.project, &session.name);
    spending::add(db, &accounts, quarter, Amount { cost: change.charge, tokens: 0 })?;
    shares::spread_cost(db, id, &session.project, quarter, change.cost)
}
