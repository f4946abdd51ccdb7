//! Keeps each label's running share of the bill: by session in `shares`, and by project, without the
//! label's third level, in `share_totals`.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::LazyLock;

use anyhow::Result;
use rusqlite::{Connection, Row, ToSql, named_params};

use crate::attribution::{Label, Share, SummedShare};
use crate::digest::{Digest, DigestMap};
use crate::ledger::sql::{
    add_on_conflict, column_indexes, execute, insert_in_order, insert_statement, query_all_indexed,
    query_first,
};
use crate::money::{Money, apportion};
use crate::time::Millis;

/// The columns that add up, which both tables have.
pub const COUNT_COLUMNS: [&str; 10] = [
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

/// What is added to a row's [`COUNT_COLUMNS`].
#[derive(Default)]
struct Counts {
    requests: i64,
    input: i64,
    cache_read: i64,
    cache_write: i64,
    output: i64,
    cost: Money,
    items: i64,
    size: i64,
    waste: Money,
    uses: i64,
}

impl Counts {
    fn of(share: &Share, requests: u64) -> Self {
        Self {
            requests: requests as i64,
            input: share.input as i64,
            cache_read: share.cache_read as i64,
            cache_write: share.cache_write as i64,
            output: share.output as i64,
            cost: share.cost,
            items: share.items as i64,
            size: share.size as i64,
            waste: share.waste,
            uses: share.uses as i64,
        }
    }

    /// Adds another label's part of the same calls, so their requests do not add up.
    fn merge(&mut self, other: &Self) {
        self.requests = self.requests.max(other.requests);
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
        self.cost += other.cost;
        self.items += other.items;
        self.size += other.size;
        self.waste += other.waste;
        self.uses += other.uses;
    }
}

/// Whose shares they are, and of which local day.
#[derive(Clone, Copy)]
pub struct SessionDay<'a> {
    pub session: i64,
    pub project: &'a str,
    pub day: Millis,
}

/// A label as it is stored.
#[derive(Clone, Copy)]
struct LabelPath<'a> {
    source: &'a str,
    name: &'a str,
    subject: &'a str,
}

impl<'a> From<&'a Label> for LabelPath<'a> {
    fn from(Label { source, name, subject }: &'a Label) -> Self {
        Self { source: source.name(), name, subject }
    }
}

pub fn add_call(db: &Connection, session_day: SessionDay, shares: &[(Label, Share)]) -> Result<()> {
    let parts = shares.iter().map(|(label, share)| (label.into(), Counts::of(share, 1)));
    add_parts(db, &mut LabelIds::default(), session_day, parts)
}

pub fn add_summed(
    db: &Connection,
    labels: &mut LabelIds,
    session_day: SessionDay,
    shares: &[SummedShare],
) -> Result<()> {
    let parts = shares
        .iter()
        .map(|summed| ((&summed.label).into(), Counts::of(&summed.share, summed.requests)));
    add_parts(db, labels, session_day, parts)
}

fn add_parts<'a>(
    db: &Connection,
    labels: &mut LabelIds,
    SessionDay { session, project, day }: SessionDay,
    parts: impl Iterator<Item = (LabelPath<'a>, Counts)>,
) -> Result<()> {
    static ADD_TO_SHARE: LazyLock<String> =
        LazyLock::new(|| upsert_statement("shares", &["label", "day", "session"]));
    static ADD_TO_TOTAL: LazyLock<String> =
        LazyLock::new(|| upsert_statement("share_totals", &["source", "name", "day", "project"]));

    let mut totals: BTreeMap<(&str, &str), Counts> = BTreeMap::new();
    for (path, counts) in parts {
        let label = labels.id_of(db, path)?;
        let key = named_params! { ":label": label, ":day": day, ":session": session };
        upsert(db, &ADD_TO_SHARE, key, &counts)?;
        totals.entry((path.source, path.name)).or_default().merge(&counts);
    }
    for ((source, name), counts) in totals {
        let key =
            named_params! { ":source": source, ":name": name, ":day": day, ":project": project };
        upsert(db, &ADD_TO_TOTAL, key, &counts)?;
    }
    Ok(())
}

/// The labels that one transaction has looked up.
#[derive(Default)]
pub struct LabelIds(DigestMap<i64>);

impl LabelIds {
    fn id_of(&mut self, db: &Connection, path: LabelPath) -> Result<i64> {
        Ok(match self.0.entry(Digest::of_all(&[path.source, path.name, path.subject])) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(find_or_insert_label(db, path)?),
        })
    }
}

/// Returns the label's id.
fn find_or_insert_label(db: &Connection, path: LabelPath) -> Result<i64> {
    let levels = [path.source, path.name, path.subject];
    let sql = "SELECT id FROM labels WHERE (source, name, subject) = (?, ?, ?)";
    if let Some(id) = query_first(db, sql, levels, |row| row.get("id"))? {
        return Ok(id);
    }
    execute(db, "INSERT INTO labels (source, name, subject) VALUES (?, ?, ?)", levels)?;
    Ok(db.last_insert_rowid())
}

fn upsert_statement(table: &str, key_columns: &[&str]) -> String {
    let columns = [key_columns, &COUNT_COLUMNS].concat();
    format!("{} {}", insert_statement(table, &columns), add_on_conflict(&COUNT_COLUMNS))
}

fn upsert(db: &Connection, sql: &str, key: &[(&str, &dyn ToSql)], counts: &Counts) -> Result<()> {
    let counts = named_params! {
        ":requests": counts.requests,
        ":input": counts.input,
        ":cache_read": counts.cache_read,
        ":cache_write": counts.cache_write,
        ":output": counts.output,
        ":cost": counts.cost,
        ":items": counts.items,
        ":size": counts.size,
        ":waste": counts.waste,
        ":uses": counts.uses,
    };
    insert_in_order(db, sql, key.iter().chain(counts)).map(drop)
}

struct WeightedLabel {
    source: String,
    name: String,
    subject: String,
    day: Millis,
    weight: u64,
}

column_indexes!(WeightColumns { source, name, subject, day, weight });

/// Spreads a change of cost over the labels of the session's day that holds `at`, by their tokens.
pub fn spread_cost(
    db: &Connection,
    session: i64,
    project: &str,
    at: Millis,
    cost: Money,
) -> Result<()> {
    // The weights are the usual ratios of the four rates.
    let sql = "SELECT source, name, subject, day,
            10 * input + cache_read + 12 * cache_write + 50 * output AS weight
        FROM shares JOIN labels ON label = id
        WHERE session = ?1 AND day = (SELECT max(day) FROM shares WHERE session = ?1 AND day <= ?2)";
    let labels = query_all_indexed(db, sql, [session, at], read_weighted_label)?;
    let Some(first) = labels.first() else { return Ok(()) };
    let weights: Vec<u64> = labels.iter().map(|label| label.weight).collect();
    let parts = labels.iter().zip(apportion(cost.0, &weights)).map(|(label, part)| {
        let path = LabelPath { source: &label.source, name: &label.name, subject: &label.subject };
        (path, Counts { cost: Money(part), ..Counts::default() })
    });
    add_parts(db, &mut LabelIds::default(), SessionDay { session, project, day: first.day }, parts)
}

fn read_weighted_label(row: &Row, columns: &WeightColumns) -> rusqlite::Result<WeightedLabel> {
    Ok(WeightedLabel {
        source: row.get(columns.source)?,
        name: row.get(columns.name)?,
        subject: row.get(columns.subject)?,
        day: row.get(columns.day)?,
        weight: row.get(columns.weight)?,
    })
}
