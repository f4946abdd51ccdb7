//! The bill by source, summed from the labels' running shares.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{Row, named_params};
use serde::Serialize;

use super::filter::Filter;
use super::shares::COUNT_COLUMNS;
use super::totals::Totals;
use crate::attribution::Source;
use crate::ledger::database::Ledger;
use crate::ledger::sql::{ColumnIndexes, column_indexes};
use crate::money::Money;
use crate::threads::side_by_side;

/// The columns that hold a label's levels.
const LEVELS: [&str; 3] = ["source", "name", "subject"];

#[derive(Clone, Debug, Default, Serialize)]
pub struct SourceRow {
    /// Empty unless the rows were asked for by project.
    #[serde(skip)]
    pub project: String,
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
    /// Its tokens belong to calls without a price. See [`Self::mark_unpriced`].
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
            group.add_all_but_requests(part);
        }
        let mut rows: Vec<Self> = groups.into_values().collect();
        Self::sort_dearest_first(&mut rows);
        rows
    }

    pub fn add_all_but_requests(&mut self, other: &Self) {
        self.input_tokens += other.input_tokens;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
        self.cost_usd += other.cost_usd;
        self.items += other.items;
        self.items_used += other.items_used;
        self.item_tokens += other.item_tokens;
        self.avoidable_usd += other.avoidable_usd;
    }

    pub fn sort_dearest_first(rows: &mut [Self]) {
        rows.sort_by_key(|row| std::cmp::Reverse((row.cost_usd, row.item_tokens)));
    }

    /// `bill` is that of all the calls that the rows stem from.
    pub fn mark_unpriced(rows: &mut [Self], bill: &Totals) {
        for row in rows {
            row.unpriced = bill.unpriced > 0 && row.cost_usd == Money::ZERO;
        }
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
        self.grouped_sources(filter, within, depth, false)
    }

    /// The same for each project apart.
    pub fn sources_by_project(
        &self,
        filter: &Filter,
        within: &[String],
        depth: usize,
    ) -> Result<Vec<SourceRow>> {
        self.grouped_sources(filter, within, depth, true)
    }

    fn grouped_sources(
        &self,
        filter: &Filter,
        within: &[String],
        depth: usize,
        by_project: bool,
    ) -> Result<Vec<SourceRow>> {
        let levels = &LEVELS[..depth.clamp(SourceRow::BY_SOURCE, SourceRow::BY_SUBJECT)];
        let query = |labels: &str| {
            let sql = groups_query(&parts_query(filter, within, depth, by_project, labels), levels);
            self.query_sources(&sql, filter, within, levels)
        };
        if depth < SourceRow::BY_SUBJECT || filter.session.is_some() {
            return query("TRUE");
        }
        // This reads a row for each label, day and session, so two threads take half the labels each.
        let (even, odd) = side_by_side(|| query("id % 2 = 0"), || query("id % 2 = 1"));
        let mut rows = even?;
        rows.extend(odd?);
        SourceRow::sort_dearest_first(&mut rows);
        Ok(rows)
    }

    fn query_sources(
        &self,
        sql: &str,
        filter: &Filter,
        within: &[String],
        levels: &[&str],
    ) -> Result<Vec<SourceRow>> {
        let values = named_params! {
            ":source": within.first(),
            ":name": within.get(1),
            ":since": filter.since,
            ":until": filter.until,
            ":project": filter.project,
            ":session": filter.session,
        };
        self.read(|db| {
            let mut statement = db.prepare_cached(sql)?;
            let counts = CountColumns::find(&statement)?;
            let levels: Vec<usize> =
                levels.iter().map(|name| statement.column_index(name)).collect::<Result<_, _>>()?;
            let rows = statement.query_map(values, |row| read_source(row, &levels, &counts))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }
}

/// Sums each label over its days, from the smallest table that has enough detail. `labels` is a
/// condition on their ids, for the third level.
fn parts_query(
    filter: &Filter,
    within: &[String],
    depth: usize,
    by_project: bool,
    labels: &str,
) -> String {
    let sums = COUNT_COLUMNS.map(|name| format!("sum({name}) AS {name}")).join(", ");
    // A parameter that narrows nothing must still be in the statement, to be bound.
    let is_within = match within {
        [] => ":source IS NULL AND :name IS NULL",
        [_] => "source = :source AND :name IS NULL",
        _ => "source = :source AND name = :name",
    };
    let condition = filter.condition_on("session");
    // A constant among the terms of a `GROUP BY` would make SQLite sort.
    let (of_share, of_total, and_project) = match by_project {
        true => (
            "(SELECT project FROM sessions WHERE sessions.id = session)",
            "project",
            ", of_project",
        ),
        false => ("''", "''", ""),
    };
    // `CROSS JOIN` makes SQLite start from the table on its left.
    if filter.session.is_some() {
        format!(
            "SELECT {of_share} AS of_project, source, name, subject, {sums} FROM shares CROSS JOIN labels ON label = id
            WHERE {is_within} AND day >= :since AND day < :until AND {condition}
            GROUP BY label{and_project}"
        )
    } else if depth > SourceRow::BY_NAME {
        format!(
            "SELECT {of_share} AS of_project, source, name, subject, {sums} FROM labels CROSS JOIN shares ON label = id
            WHERE {labels} AND {is_within} AND day >= :since AND day < :until AND {condition}
            GROUP BY source, name, subject{and_project}"
        )
    } else {
        format!(
            "SELECT {of_total} AS of_project, source, name, {sums} FROM share_totals
            WHERE {is_within} AND day >= :since AND day < :until AND project = coalesce(:project, :session, project)
            GROUP BY source, name{and_project}"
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
        "SELECT of_project, {aggregates}, {levels} FROM ({parts_query}) GROUP BY {levels}, of_project
        ORDER BY cost DESC, input + cache_read + cache_write + output DESC"
    )
}

column_indexes!(CountColumns {
    of_project,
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
        project: row.get(counts.of_project)?,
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
