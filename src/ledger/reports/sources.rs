//! The bill by source, summed from the labels' running shares.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{Row, named_params};
use serde::Serialize;

use super::filter::Filter;
use super::shares::COUNT_COLUMNS;
use crate::attribution::Source;
use crate::ledger::database::Ledger;
use crate::ledger::sql::{ColumnIndexes, column_indexes};
use crate::money::Money;

/// The columns that hold a label's levels.
const LEVELS: [&str; 3] = ["source", "name", "subject"];

#[derive(Clone, Debug, Default, Serialize)]
pub struct SourceRow {
    /// The last part of `path`.
    pub key: String,
    /// A source, then a tool, server or file, then a file or command.
    pub path: Vec<String>,
    /// How many calls carried it. For a group, the most that carried any one part.
    pub requests: u64,
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Money,
    /// How many items it had, and their tokens when they first went up.
    pub items: u64,
    pub item_tokens: u64,
    pub avoidable_usd: Money,
    /// How many of its attachments the agent went on to read or edit the file of.
    pub items_used: u64,
    /// Its tokens belong to calls without a price. Set by the caller, who knows the totals.
    pub unpriced: bool,
}

impl SourceRow {
    /// The depths to which rows can be summed, each named for the last level that it keeps.
    pub const BY_SOURCE: usize = 1;
    pub const BY_NAME: usize = 2;
    pub const BY_SUBJECT: usize = 3;

    /// Sums rows to fewer levels, dearest first.
    pub fn folded(parts: &[Self], depth: usize) -> Vec<Self> {
        let mut groups: BTreeMap<&[String], Self> = BTreeMap::new();
        for part in parts {
            let path = &part.path[..depth];
            let group = groups.entry(path).or_insert_with(|| Self {
                key: path[depth - 1].clone(),
                path: path.to_vec(),
                ..Self::default()
            });
            group.requests = group.requests.max(part.requests);
            group.input_tokens += part.input_tokens;
            group.cache_read_tokens += part.cache_read_tokens;
            group.cache_write_tokens += part.cache_write_tokens;
            group.output_tokens += part.output_tokens;
            group.cost_usd += part.cost_usd;
            group.items += part.items;
            group.items_used += part.items_used;
            group.item_tokens += part.item_tokens;
            group.avoidable_usd += part.avoidable_usd;
        }
        let mut rows: Vec<Self> = groups.into_values().collect();
        rows.sort_by_key(|row| std::cmp::Reverse((row.cost_usd, row.item_tokens)));
        rows
    }

    pub fn is_from(&self, source: Source) -> bool {
        self.path[0] == source.name()
    }

    /// Its tool, server or file. The row must have at least two levels.
    pub fn name(&self) -> &str {
        &self.path[1]
    }

    pub fn known_cost(&self) -> Option<Money> {
        (!self.unpriced).then_some(self.cost_usd)
    }
}

impl Ledger {
    /// The labels under `within`, summed to `depth` levels, dearest first. Whole days only.
    pub fn sources(
        &self,
        filter: &Filter,
        within: &[String],
        depth: usize,
    ) -> Result<Vec<SourceRow>> {
        let levels = &LEVELS[..depth.clamp(SourceRow::BY_SOURCE, SourceRow::BY_SUBJECT)];
        let sql = groups_query(&parts_query(filter, within, depth), levels);
        let values = named_params! {
            ":source": within.first(),
            ":name": within.get(1),
            ":since": filter.since,
            ":project": filter.project,
            ":session": filter.session,
        };
        self.read(|db| {
            let mut statement = db.prepare_cached(&sql)?;
            let counts = CountColumns::find(&statement)?;
            let levels: Vec<usize> =
                levels.iter().map(|name| statement.column_index(name)).collect::<Result<_, _>>()?;
            let rows = statement.query_map(values, |row| read_source(row, &levels, &counts))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }
}

/// Sums each label over its days, from the smallest table that has enough detail.
fn parts_query(filter: &Filter, within: &[String], depth: usize) -> String {
    let sums = COUNT_COLUMNS.map(|name| format!("sum({name}) AS {name}")).join(", ");
    // A parameter that narrows nothing must still be in the statement, to be bound.
    let is_within = match within {
        [] => ":source IS NULL AND :name IS NULL",
        [_] => "source = :source AND :name IS NULL",
        _ => "source = :source AND name = :name",
    };
    let condition = filter.condition_on("session");
    // `CROSS JOIN` makes SQLite start from the table on its left.
    if filter.session.is_some() {
        format!(
            "SELECT source, name, subject, {sums} FROM shares CROSS JOIN labels ON label = id
            WHERE {is_within} AND day >= :since AND {condition}
            GROUP BY label"
        )
    } else if depth > SourceRow::BY_NAME {
        format!(
            "SELECT source, name, subject, {sums} FROM labels CROSS JOIN shares ON label = id
            WHERE {is_within} AND day >= :since AND {condition}
            GROUP BY source, name, subject"
        )
    } else {
        format!(
            "SELECT source, name, {sums} FROM share_totals
            WHERE {is_within} AND day >= :since AND project = coalesce(:project, :session, project)
            GROUP BY source, name"
        )
    }
}

/// Sums the parts to those levels. One call carries many parts, so their requests do not add up.
fn groups_query(parts_query: &str, levels: &[&str]) -> String {
    let aggregates = COUNT_COLUMNS.map(|name| {
        let function = if name == "requests" { "max" } else { "sum" };
        format!("{function}({name}) AS {name}")
    });
    let aggregates = aggregates.join(", ");
    let levels = levels.join(", ");
    format!(
        "SELECT {aggregates}, {levels} FROM ({parts_query}) GROUP BY {levels}
        ORDER BY cost DESC, input + cache_read + cache_write + output DESC"
    )
}

column_indexes!(CountColumns {
    requests,
    input,
    cache_read,
    cache_write,
    output,
    cost,
    items,
    size,
    waste,
    uses
});

fn read_source(row: &Row, levels: &[usize], counts: &CountColumns) -> rusqlite::Result<SourceRow> {
    let path: Vec<String> = levels.iter().map(|&level| row.get(level)).collect::<Result<_, _>>()?;
    Ok(SourceRow {
        key: path.last().cloned().unwrap_or_default(),
        path,
        requests: row.get(counts.requests)?,
        input_tokens: row.get(counts.input)?,
        cache_read_tokens: row.get(counts.cache_read)?,
        cache_write_tokens: row.get(counts.cache_write)?,
        output_tokens: row.get(counts.output)?,
        cost_usd: row.get(counts.cost)?,
        items: row.get(counts.items)?,
        item_tokens: row.get(counts.size)?,
        avoidable_usd: row.get(counts.waste)?,
        items_used: row.get(counts.uses)?,
        unpriced: false,
    })
}
