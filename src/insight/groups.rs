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

/// Rows in the making, so that one pass over the ledger can fill several reports.
pub struct Groups<'a> {
    grouping: Grouping,
    zone: &'a TimeZone,
    rows: Vec<Row>,
    by_key: HashMap<String, usize>,
    by_session: HashMap<i64, usize>,
    /// The day or hour of the last slice, and its row.
    latest: (Range<Millis>, usize),
}

impl<'a> Groups<'a> {
    pub fn new(grouping: Grouping, zone: &'a TimeZone) -> Self {
        Self {
            grouping,
            zone,
            rows: Vec::new(),
            by_key: HashMap::new(),
            by_session: HashMap::new(),
            latest: (0..0, 0),
        }
    }

    fn row_of(&mut self, key: &str) -> usize {
        self.by_key.get(key).copied().unwrap_or_else(|| {
            self.by_key.insert(key.to_owned(), self.rows.len());
            self.rows.push(Row { key: key.to_owned(), ..Row::default() });
            self.rows.len() - 1
        })
    }

    /// Adds a slice, and returns its row's key.
    pub fn add(&mut self, slice: &Slice) -> &str {
        let at = match self.grouping {
            Grouping::Project => self.row_of(&slice.session.project),
            Grouping::Model => self.row_of(slice.model),
            Grouping::Session => *self.by_session.entry(slice.session.id).or_insert_with(|| {
                self.rows.push(Row {
                    key: slice.session.name.clone(),
                    session: Some(slice.session.clone()),
                    ..Row::default()
                });
                self.rows.len() - 1
            }),
            Grouping::Day | Grouping::Hour if self.latest.0.contains(&slice.quarter) => {
                self.latest.1
            }
            Grouping::Day => {
                let day = Period::Day.window(slice.quarter, self.zone);
                self.latest = (
                    day.start..day.end.unwrap_or(day.start),
                    self.row_of(&time::to_date(slice.quarter, self.zone)),
                );
                self.latest.1
            }
            Grouping::Hour => self.row_of(&time::to_hour(slice.quarter, self.zone)),
        };
        let row = &mut self.rows[at];
        row.totals.add(&slice.totals);
        if self.grouping == Grouping::Session && !slice.subagent.is_empty() {
            match row.subagents.iter_mut().find(|part| part.key == slice.subagent) {
                Some(part) => part.totals.add(&slice.totals),
                None => row.subagents.push(Row {
                    key: slice.subagent.to_owned(),
                    totals: slice.totals,
                    ..Row::default()
                }),
            }
        }
        &row.key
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
    ledger.each_slice(filter, |slice| _ = groups.add(slice))?;
    Ok(groups.finish())
}

pub fn total<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Totals {
    let mut sum = Totals::default();
    rows.into_iter().for_each(|row| sum.add(&row.totals));
    sum
}
