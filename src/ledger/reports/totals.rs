//! The sums that reports are made of. `totals` keeps them by the quarter of an hour, and the view
//! `measures` shows a single call in the same columns.

use std::sync::LazyLock;

use anyhow::Result;
use rusqlite::{Connection, Row, Statement};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::ledger::sql::{ColumnIndexes, add_on_conflict, column_indexes, execute};
use crate::money::Money;
use crate::planner::{Lever, Savings};

const KEY_COLUMNS: &str = "quarter, session, subagent, model, observed, branch, run";
/// The columns that add up, besides one for each lever's saving.
const MEASURE_COLUMNS: [&str; 14] = [
    "requests",
    "input",
    "cache_read",
    "cache_write",
    "output",
    "cost",
    "equivalent",
    "unpriced",
    "estimated",
    "failed",
    "own",
    "prompts",
    "stale",
    "imported",
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub requests: u64,
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// Of the calls that have a price.
    pub cost: Money,
    /// The part of the cost that a subscription covered.
    pub equivalent: Money,
    pub unpriced: u64,
    pub estimated: u64,
    pub failed: u64,
    /// Bursar's own renewals and summaries.
    pub own: u64,
    pub prompts: u64,
    pub stale: Money,
    pub imported: u64,
    pub saved: Savings,
    pub would_save: Savings,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
        self.cost += other.cost;
        self.equivalent += other.equivalent;
        self.unpriced += other.unpriced;
        self.estimated += other.estimated;
        self.failed += other.failed;
        self.own += other.own;
        self.prompts += other.prompts;
        self.stale += other.stale;
        self.imported += other.imported;
        self.saved.add_all(&other.saved);
        self.would_save.add_all(&other.would_save);
    }

    /// `None` when all that there is to pay is unknown.
    pub fn known_cost(&self) -> Option<Money> {
        (self.unpriced == 0 || self.cost != Money::ZERO).then_some(self.cost)
    }

    /// The requests that were not Bursar's own.
    pub fn agent_requests(&self) -> u64 {
        self.requests - self.own
    }

    pub fn without_bursar(&self) -> Money {
        self.cost + self.saved.on_the_bill()
    }

    /// The share of prompt tokens that came from the cache.
    pub fn cache_hit_rate(&self) -> Option<f64> {
        let prompt = self.input + self.cache_read + self.cache_write;
        (prompt > 0).then(|| self.cache_read as f64 / prompt as f64)
    }
}

struct ByLever<'a>(&'a Savings);

impl Serialize for ByLever<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Lever::SAVING.map(|lever| (lever.name(), self.0.of(lever))))
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("requests", &self.requests)?;
        map.serialize_entry("input_tokens", &self.input)?;
        map.serialize_entry("cache_read_tokens", &self.cache_read)?;
        map.serialize_entry("cache_write_tokens", &self.cache_write)?;
        map.serialize_entry("output_tokens", &self.output)?;
        map.serialize_entry("cost_usd", &self.known_cost())?;
        map.serialize_entry("api_equivalent_usd", &self.equivalent)?;
        map.serialize_entry("unpriced_requests", &self.unpriced)?;
        map.serialize_entry("estimated_requests", &self.estimated)?;
        map.serialize_entry("incomplete_requests", &self.failed)?;
        map.serialize_entry("own_requests", &self.own)?;
        map.serialize_entry("imported_requests", &self.imported)?;
        map.serialize_entry("prompts", &self.prompts)?;
        map.serialize_entry(
            "without_bursar_usd",
            &self.known_cost().map(|_| self.without_bursar()),
        )?;
        map.serialize_entry("net_saved_usd", &self.saved.net())?;
        map.serialize_entry("saved_by_lever_usd", &ByLever(&self.saved))?;
        map.serialize_entry("would_save_usd", &self.would_save.net())?;
        map.serialize_entry("would_save_by_lever_usd", &ByLever(&self.would_save))?;
        map.end()
    }
}

pub fn summed_columns() -> Vec<&'static str> {
    MEASURE_COLUMNS.into_iter().chain(Lever::SAVING.map(Lever::name)).collect()
}

/// The columns of `totals`, as a list for a statement.
pub fn column_list() -> String {
    format!("{KEY_COLUMNS}, {}", summed_columns().join(", "))
}

/// Adds a stored call to `totals`.
pub fn add_call(db: &Connection, call_id: i64) -> Result<()> {
    add_signed(db, call_id, 1)
}

/// Takes a stored call out of `totals`.
pub fn remove_call(db: &Connection, call_id: i64) -> Result<()> {
    add_signed(db, call_id, -1)
}

fn add_signed(db: &Connection, call_id: i64, sign: i64) -> Result<()> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        let summed = summed_columns();
        let signed: Vec<String> = summed.iter().map(|name| format!("{name} * ?2")).collect();
        format!(
            "INSERT INTO totals ({}) SELECT {KEY_COLUMNS}, {} FROM measures WHERE id = ?1 {}",
            column_list(),
            signed.join(", "),
            add_on_conflict(&summed)
        )
    });
    execute(db, &SQL, [call_id, sign])?;
    Ok(())
}

column_indexes!(MeasureColumns {
    observed,
    requests,
    input,
    cache_read,
    cache_write,
    output,
    cost,
    equivalent,
    unpriced,
    estimated,
    failed,
    own,
    prompts,
    stale,
    imported
});

/// A column for each lever's saving.
pub struct SavingColumns(Vec<(Lever, usize)>);

impl ColumnIndexes for SavingColumns {
    fn find(statement: &Statement) -> rusqlite::Result<Self> {
        let column = |lever: Lever| Ok((lever, statement.column_index(lever.name())?));
        Lever::SAVING.into_iter().map(column).collect::<rusqlite::Result<_>>().map(Self)
    }
}

impl SavingColumns {
    pub fn read(&self, row: &Row) -> rusqlite::Result<Savings> {
        let mut savings = Savings::default();
        for &(lever, column) in &self.0 {
            savings.add(lever, row.get(column)?);
        }
        Ok(savings)
    }
}

pub struct TotalsColumns {
    measures: MeasureColumns,
    savings: SavingColumns,
}

impl ColumnIndexes for TotalsColumns {
    fn find(statement: &Statement) -> rusqlite::Result<Self> {
        Ok(Self {
            measures: MeasureColumns::find(statement)?,
            savings: SavingColumns::find(statement)?,
        })
    }
}

pub fn read_totals(row: &Row, columns: &TotalsColumns) -> rusqlite::Result<Totals> {
    let measures = &columns.measures;
    let mut totals = Totals {
        requests: row.get(measures.requests)?,
        input: row.get(measures.input)?,
        cache_read: row.get(measures.cache_read)?,
        cache_write: row.get(measures.cache_write)?,
        output: row.get(measures.output)?,
        cost: row.get(measures.cost)?,
        equivalent: row.get(measures.equivalent)?,
        unpriced: row.get(measures.unpriced)?,
        estimated: row.get(measures.estimated)?,
        failed: row.get(measures.failed)?,
        own: row.get(measures.own)?,
        prompts: row.get(measures.prompts)?,
        stale: row.get(measures.stale)?,
        imported: row.get(measures.imported)?,
        saved: Savings::default(),
        would_save: Savings::default(),
    };
    // An imported call saves nothing, and most of a large ledger may be those.
    if totals.imported < totals.requests {
        let observed: bool = row.get(measures.observed)?;
        let savings = if observed { &mut totals.would_save } else { &mut totals.saved };
        *savings = columns.savings.read(row)?;
    }
    Ok(totals)
}
