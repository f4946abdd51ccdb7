//! The overview's chart of spending: a bar for each hour or day, split by project and by model.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::insight::{Grouping, Groups};
use crate::ledger::Slice;
use crate::money::Money;
use crate::time::{self, DAY, HOUR, Millis};

/// The chart has a bar for each hour up to this span, and then for each day.
const HOURLY_SPAN: Millis = 2 * DAY;
const MAX_BARS: usize = 370;

#[derive(Default)]
struct Bar {
    by_project: BTreeMap<String, Money>,
    by_model: BTreeMap<String, Money>,
}

pub struct SpendChart<'a> {
    zone: &'a TimeZone,
    now: Millis,
    is_hourly: bool,
    /// 0 for all time.
    pub since: Millis,
    earliest_slice: Millis,
    /// Gives each slice the key of its bar.
    times: Groups<'a>,
    bars: BTreeMap<String, Bar>,
}

impl<'a> SpendChart<'a> {
    /// A chart by day goes back to midnight, so that its first bar is full and the sources add up to
    /// the total.
    pub fn new(since: Millis, now: Millis, zone: &'a TimeZone) -> Self {
        let is_hourly = now - since <= HOURLY_SPAN;
        let grouping = if is_hourly { Grouping::Hour } else { Grouping::Day };
        Self {
            zone,
            now,
            is_hourly,
            since: if is_hourly { since } else { time::start_of_day(since, zone).max(0) },
            earliest_slice: now,
            times: Groups::new(grouping, zone),
            bars: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, slice: &Slice) {
        self.earliest_slice = self.earliest_slice.min(slice.quarter);
        let key = self.times.add(slice).to_owned();
        let bar = self.bars.entry(key).or_default();
        *bar.by_project.entry(slice.session.project.clone()).or_default() += slice.totals.cost;
        *bar.by_model.entry(slice.model.to_owned()).or_default() += slice.totals.cost;
    }

    /// The newest bars, oldest first.
    pub fn finish(mut self) -> Vec<Value> {
        self.add_empty_bars();
        let skipped = self.bars.len().saturating_sub(MAX_BARS);
        let shown = self.bars.into_iter().skip(skipped);
        shown
            .map(|(key, bar)| json!({"key": key, "projects": bar.by_project, "models": bar.by_model}))
            .collect()
    }

    fn add_empty_bars(&mut self) {
        let start = if self.since > 0 { self.since } else { self.earliest_slice };
        let mut at = self.now;
        for _ in 0..MAX_BARS {
            if at < start {
                break;
            }
            self.bars.entry(self.key_at(at)).or_default();
            at = self.in_previous_bar(at);
        }
    }

    fn key_at(&self, at: Millis) -> String {
        if self.is_hourly { time::to_hour(at, self.zone) } else { time::to_date(at, self.zone) }
    }

    fn in_previous_bar(&self, at: Millis) -> Millis {
        if self.is_hourly { at - HOUR } else { time::start_of_day(at, self.zone) - 1 }
    }
}
