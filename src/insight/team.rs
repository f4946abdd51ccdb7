//! A team's bill, in the rows of a report.

use std::collections::HashMap;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::groups::Row;
use super::timetable::{Interval, Timetable};
use crate::ledger::Totals;
use crate::team::{Database, Key, Sum, TeamFilter, account_name};

#[derive(Clone, Copy, PartialEq)]
pub enum TeamGrouping {
    By(Key),
    Time(Interval),
}

#[derive(serde::Serialize)]
pub struct TeamReport {
    pub total: Totals,
    pub rows: Vec<Row>,
}

/// Times come oldest first, and all else dearest first. `zone` is the team's.
pub fn team_report(
    database: &Database,
    grouping: TeamGrouping,
    filter: &TeamFilter,
    zone: &TimeZone,
) -> Result<TeamReport> {
    let interval = match grouping {
        TeamGrouping::By(key) => {
            return Ok(TeamReport::by_key(key, &mut database.sums(key, false, filter, zone)?));
        }
        TeamGrouping::Time(interval) => interval,
    };
    let mut timetable = Timetable::new(interval, zone);
    let mut sums = database.sums(Key::None, true, filter, zone)?;
    for sum in &mut sums {
        sum.keys = vec![timetable.key_at(sum.day.unwrap_or_default()).to_owned()];
    }
    let mut report = TeamReport::by_key(Key::None, &mut sums);
    report.rows.sort_by(|one, other| one.key.cmp(&other.key));
    Ok(report)
}

impl TeamReport {
    /// A call counts under each of its tags. In `sums`, each project is given one spelling.
    pub fn by_key(key: Key, sums: &mut [Sum]) -> Self {
        if key == Key::Project {
            unify_spellings(sums);
        }
        let mut total = Totals::default();
        let mut by_name: HashMap<&str, Totals> = HashMap::new();
        for sum in sums.iter() {
            total.add(&sum.totals);
            let without_any = sum.keys.is_empty().then_some("");
            for name in sum.keys.iter().map(String::as_str).chain(without_any) {
                by_name.entry(name).or_default().add(&sum.totals);
            }
        }
        let row =
            |(name, totals): (&str, Totals)| Row { key: name.to_owned(), totals, ..Row::default() };
        let mut rows = Vec::from_iter(by_name.into_iter().map(row));
        rows.sort_by_cached_key(|row| (-row.totals.cost, row.key.clone()));
        Self { total, rows }
    }
}

/// Of names that differ in case alone, the first in the alphabet stands for all.
fn unify_spellings(sums: &mut [Sum]) {
    sums.sort_by(|one, other| one.keys.cmp(&other.keys));
    let mut spellings = HashMap::new();
    for name in sums.iter_mut().flat_map(|sum| &mut sum.keys) {
        *name = spellings.entry(account_name(name)).or_insert_with(|| name.clone()).clone();
    }
}
