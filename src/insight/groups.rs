//! Sums by project, session, model or time.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::budget::Period;
use crate::ledger::{Filter, Ledger, Session, Slice, Totals};
use crate::time::{self, Millis};

#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    Project,
    Session,
    Model,
    Day,
    Hour,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    pub key: String,
    #[serde(flatten)]
    pub session: Option<Session>,
    #[serde(flatten)]
    pub totals: Totals,
    /// Parts of a session's totals.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subagents: Vec<Row>,
}

impl Row {
    fn add_to_subagent(&mut self, name: &str, totals: &Totals) {
        match self.subagents.iter_mut().find(|part| part.key == name) {
            Some(part) => part.totals.add(totals),
            None => {
                self.subagents.push(Row { key: name.to_owned(), totals: *totals, ..Row::default() })
            }
        }
    }
}

/// Rows in the making, so that one pass over the ledger can fill several reports.
pub struct Groups<'a> {
    grouping: Grouping,
    zone: &'a TimeZone,
    rows: Vec<Row>,
    by_key: HashMap<String, usize>,
    by_session: HashMap<i64, usize>,
    /// Slices mostly come in order of time, so this spares working out each one's date.
    latest_day: Option<DayRow>,
}

struct DayRow {
    day: Range<Millis>,
    index: usize,
}

impl<'a> Groups<'a> {
    pub fn new(grouping: Grouping, zone: &'a TimeZone) -> Self {
        Self {
            grouping,
            zone,
            rows: Vec::new(),
            by_key: HashMap::new(),
            by_session: HashMap::new(),
            latest_day: None,
        }
    }

    /// Adds a slice, and returns its row's key.
    pub fn add(&mut self, slice: &Slice) -> &str {
        let index = match self.grouping {
            Grouping::Project => self.index_of_key(&slice.session.project),
            Grouping::Model => self.index_of_key(slice.model),
            Grouping::Session => self.index_of_session(slice.session),
            Grouping::Day => self.index_of_day(slice.quarter),
            Grouping::Hour => self.index_of_key(&time::to_hour(slice.quarter, self.zone)),
        };
        let row = &mut self.rows[index];
        row.totals.add(&slice.totals);
        if self.grouping == Grouping::Session && !slice.subagent.is_empty() {
            row.add_to_subagent(slice.subagent, &slice.totals);
        }
        &row.key
    }

    fn index_of_key(&mut self, key: &str) -> usize {
        if let Some(&index) = self.by_key.get(key) {
            return index;
        }
        let index = self.rows.len();
        self.rows.push(Row { key: key.to_owned(), ..Row::default() });
        self.by_key.insert(key.to_owned(), index);
        index
    }

    fn index_of_session(&mut self, session: &Session) -> usize {
        if let Some(&index) = self.by_session.get(&session.id) {
            return index;
        }
        let index = self.rows.len();
        self.rows.push(Row {
            key: session.name.clone(),
            session: Some(session.clone()),
            ..Row::default()
        });
        self.by_session.insert(session.id, index);
        index
    }

    fn index_of_day(&mut self, at: Millis) -> usize {
        if let Some(latest) = &self.latest_day
            && latest.day.contains(&at)
        {
            return latest.index;
        }
        let window = Period::Day.window(at, self.zone);
        let day = window.start..window.end.unwrap_or(window.start);
        let index = self.index_of_key(&time::to_date(at, self.zone));
        self.latest_day = Some(DayRow { day, index });
        index
    }

    /// Days and hours come oldest first, sessions newest first, and all else dearest first.
    pub fn finish(mut self) -> Vec<Row> {
        match self.grouping {
            Grouping::Day | Grouping::Hour => self.rows.sort_by_cached_key(|row| row.key.clone()),
            Grouping::Session => self
                .rows
                .sort_by_cached_key(|row| row.session.as_ref().map(|session| -session.ended)),
            Grouping::Project | Grouping::Model => {
                self.rows.sort_by_cached_key(|row| (-row.totals.cost, row.key.clone()))
            }
        }
        self.rows
    }
}

pub fn report(
    ledger: &Ledger,
    grouping: Grouping,
    filter: &Filter,
    zone: &TimeZone,
) -> Result<Vec<Row>> {
    let mut groups = Groups::new(grouping, zone);
    ledger.each_slice(filter, |slice| {
        groups.add(slice);
    })?;
    Ok(groups.finish())
}

pub fn total<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Totals {
    let mut sum = Totals::default();
    for row in rows {
        sum.add(&row.totals);
    }
    sum
}
