//! Sums by project, session, model, agent, branch, tag or time.

use std::collections::HashMap;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::timetable::{Interval, Timetable};
use crate::ledger::{Filter, Ledger, Session, Slice, Totals};

#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    Project,
    Session,
    Model,
    Agent,
    Branch,
    /// A call counts under each of its tags.
    Tag,
    Time(Interval),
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
        match self.subagents.iter_mut().rfind(|part| part.key == name) {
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
    timetable: Timetable<'a>,
    /// By run.
    tags: HashMap<String, Vec<String>>,
    rows: Rows,
}

#[derive(Default)]
struct Rows {
    all: Vec<Row>,
    by_key: HashMap<String, usize>,
    by_session: HashMap<i64, usize>,
}

impl<'a> Groups<'a> {
    pub fn new(grouping: Grouping, ledger: &Ledger, zone: &'a TimeZone) -> Result<Self> {
        let interval =
            if let Grouping::Time(interval) = grouping { interval } else { Interval::Day };
        let tags = if grouping == Grouping::Tag { ledger.tags_by_run()? } else { HashMap::new() };
        Ok(Self {
            grouping,
            timetable: Timetable::new(interval, zone),
            tags,
            rows: Rows::default(),
        })
    }

    pub fn add(&mut self, slice: &Slice) {
        let key = match self.grouping {
            Grouping::Project => &slice.session.project,
            Grouping::Model => slice.model,
            Grouping::Agent => &slice.session.agent,
            Grouping::Branch => slice.branch,
            Grouping::Time(_) => self.timetable.key_at(slice.quarter),
            Grouping::Session => return self.rows.add_to_session(slice),
            Grouping::Tag => match self.tags.get(slice.run) {
                Some(tags) => return tags.iter().for_each(|tag| self.rows.add(tag, &slice.totals)),
                None => "",
            },
        };
        self.rows.add(key, &slice.totals);
    }

    /// Times come oldest first, sessions newest first, and all else dearest first.
    pub fn finish(self) -> Vec<Row> {
        let mut rows = self.rows.all;
        match self.grouping {
            Grouping::Time(_) => rows.sort_by_cached_key(|row| row.key.clone()),
            Grouping::Session => {
                rows.sort_by_cached_key(|row| row.session.as_ref().map(|session| -session.ended))
            }
            _ => rows.sort_by_cached_key(|row| (-row.totals.cost, row.key.clone())),
        }
        rows
    }
}

impl Rows {
    fn add(&mut self, key: &str, totals: &Totals) {
        if let Some(&index) = self.by_key.get(key) {
            return self.all[index].totals.add(totals);
        }
        self.by_key.insert(key.to_owned(), self.all.len());
        self.all.push(Row { key: key.to_owned(), totals: *totals, ..Row::default() });
    }

    fn add_to_session(&mut self, Slice { session, subagent, totals, .. }: &Slice) {
        let index = *self.by_session.entry(session.id).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(Row {
                key: session.name.clone(),
                session: Some(Session::clone(session)),
                ..Row::default()
            });
        }
        let row = &mut self.all[index];
        row.totals.add(totals);
        if !subagent.is_empty() {
            row.add_to_subagent(subagent, totals);
        }
    }
}

pub fn report(
    ledger: &Ledger,
    grouping: Grouping,
    filter: &Filter,
    zone: &TimeZone,
) -> Result<Vec<Row>> {
    let mut groups = Groups::new(grouping, ledger, zone)?;
    ledger.each_slice(filter, |slice| groups.add(slice))?;
    Ok(groups.finish())
}

pub fn total<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Totals {
    let mut sum = Totals::default();
    for row in rows {
        sum.add(&row.totals);
    }
    sum
}
