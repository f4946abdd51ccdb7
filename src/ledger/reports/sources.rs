//! The bill by source: running shares for each label.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use rusqlite::{Connection, named_params, params};
use serde::Serialize;

use crate::attribution::{Label, Share};
use crate::ledger::Filter;
use crate::ledger::Ledger;
use crate::ledger::sql::all;
use crate::ledger::sql::first;
use crate::ledger::sql::run;
use crate::money::Money;
use crate::time::Millis;

const COLUMNS: [&str; 10] = [
    "requests",
    "input",
    "cache_read",
    "cache_write",
    "output",
    "cost",
    "items",
    "size",
    "waste",
    "uses",
];
type Counts = [i64; COLUMNS.len()];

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

    pub fn known_cost(&self) -> Option<Money> {
        (!self.unpriced).then_some(self.cost_usd)
    }
}

fn upsert(table: &str, keys: usize) -> String {
    let sums = COLUMNS.map(|name| format!("{name} = {name} + excluded.{name}")).join(", ");
    format!(
        "INSERT INTO {table} VALUES (?{}) ON CONFLICT DO UPDATE SET {sums}",
        ", ?".repeat(keys + COLUMNS.len() - 1)
    )
}

pub(in crate::ledger) fn add(
    db: &Connection,
    session: i64,
    project: &str,
    day: Millis,
    shares: &[(Label, Share)],
) -> Result<()> {
    let counts = |share: &Share| {
        let [input, read, written, output, items, size] = [
            share.input,
            share.cache_read,
            share.cache_write,
            share.output,
            share.items,
            share.size,
        ]
        .map(|count| count as i64);
        [
            1,
            input,
            read,
            written,
            output,
            share.cost.0,
            items,
            size,
            share.waste.0,
            share.uses as i64,
        ]
    };
    let labelled = shares
        .iter()
        .map(|(label, share)| ([label.source.name(), &label.name, &label.subject], counts(share)));
    add_counts(db, session, project, day, labelled)
}

pub(in crate::ledger) fn add_counts<'a>(
    db: &Connection,
    session: i64,
    project: &str,
    day: Millis,
    shares: impl Iterator<Item = ([&'a str; 3], Counts)>,
) -> Result<()> {
    static SHARE: LazyLock<String> = LazyLock::new(|| upsert("shares", 3));
    static TOTAL: LazyLock<String> = LazyLock::new(|| upsert("share_totals", 4));
    let mut totals: BTreeMap<[&str; 2], Counts> = BTreeMap::new();
    for (path, counts) in shares {
        let label = match first(
            db,
            "SELECT id FROM labels WHERE (source, name, subject) = (?, ?, ?)",
            path,
            |row| row.get(0),
        )? {
            Some(known) => known,
            None => run(db, "INSERT INTO labels VALUES (NULL, ?, ?, ?)", path)
                .map(|_| db.last_insert_rowid())?,
        };
        run(
            db,
            &SHARE,
            rusqlite::params_from_iter([label, day, session].into_iter().chain(counts)),
        )?;
        let total = totals.entry([path[0], path[1]]).or_default();
        total.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        total[0] = counts[0];
    }
    for ([source, name], c) in totals {
        run(
            db,
            &TOTAL,
            params![
                source, name, day, project, c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8],
                c[9]
            ],
        )?;
    }
    Ok(())
}

impl Ledger {
    /// The labels under `within`, summed to `depth` levels, dearest first. Whole days only.
    pub fn sources(
        &self,
        filter: &Filter,
        within: &[String],
        depth: usize,
    ) -> Result<Vec<SourceRow>> {
        let levels = &["source", "name", "subject"][..depth.clamp(1, 3)];
        let sums = COLUMNS.map(|name| format!("sum({name}) AS {name}")).join(", ");
        let under =
            ["source = :source", "name = :name"].iter().zip([":source", ":name"]).enumerate();
        let under: Vec<String> = under
            .map(
                |(at, (test, unused))| {
                    if at < within.len() { test.to_string() } else { format!("{unused} IS NULL") }
                },
            )
            .collect();
        let (under, condition) = (under.join(" AND "), filter.condition());
        let leaves = match (&filter.session, depth) {
            (None, ..=2) => format!(
                "SELECT source, name, {sums} FROM share_totals WHERE {under} AND day >= :since AND project = coalesce(:project, :session, project) GROUP BY source, name"
            ),
            (None, _) => format!(
                "SELECT source, name, subject, {sums} FROM labels CROSS JOIN shares ON label = id WHERE {under} AND day >= :since AND {condition} GROUP BY source, name, subject"
            ),
            (Some(_), _) => format!(
                "SELECT source, name, subject, {sums} FROM shares CROSS JOIN labels ON label = id WHERE {under} AND day >= :since AND {condition} GROUP BY label"
            ),
        };
        let (keys, sums) = (levels.join(", "), sums.replace("sum(requests)", "max(requests)"));
        let sql = format!(
            "SELECT {sums}, {keys} FROM ({leaves}) GROUP BY {keys} ORDER BY cost DESC, input + cache_read + cache_write + output DESC"
        );
        let values = named_params! {
            ":source": within.first(), ":name": within.get(1), ":since": filter.since, ":project": filter.project, ":session": filter.session,
        };
        self.read(|db| {
            all(db, &sql, values, |row| {
                let path: Vec<String> = (0..levels.len())
                    .map(|at| row.get(COLUMNS.len() + at))
                    .collect::<Result<_, _>>()?;
                Ok(SourceRow {
                    key: path.last().cloned().unwrap_or_default(),
                    path,
                    requests: row.get(0)?,
                    input_tokens: row.get(1)?,
                    cache_read_tokens: row.get(2)?,
                    cache_write_tokens: row.get(3)?,
                    output_tokens: row.get(4)?,
                    cost_usd: Money(row.get(5)?),
                    items: row.get(6)?,
                    item_tokens: row.get(7)?,
                    avoidable_usd: Money(row.get(8)?),
                    items_used: row.get(9)?,
                    unpriced: false,
                })
            })
        })
    }
}
