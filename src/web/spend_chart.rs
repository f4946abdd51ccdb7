//! The overview's chart of spending: a bar for each hour, day or month, split by project and by model.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::insight::{Interval, Timetable};
use crate::ledger::Slice;
use crate::money::Money;
use crate::time::{DAY, Millis};

/// The chart has a bar for each hour up to the first span, and for each day up to the second.
const HOURLY_SPAN: Millis = 2 * DAY;
const DAILY_SPAN: Millis = 370 * DAY;

#[derive(Default)]
struct Bar {
    by_project: BTreeMap<String, Money>,
    by_model: BTreeMap<String, Money>,
}

pub struct SpendChart<'a> {
    timetable: Timetable<'a>,
    bars: BTreeMap<String, Bar>,
}

impl<'a> SpendChart<'a> {
    /// All of that span gets bars, even where it has no calls.
    pub fn new(span: Range<Millis>, zone: &'a TimeZone) -> Self {
        let mut timetable = Timetable::new(interval_for(&span), zone);
        let bars = timetable.keys_in(span).into_iter().map(|key| (key, Bar::default())).collect();
        Self { timetable, bars }
    }

    pub fn add(&mut self, slice: &Slice) {
        let bar = entry(&mut self.bars, self.timetable.key_at(slice.quarter));
        *entry(&mut bar.by_project, &slice.session.project) += slice.totals.cost;
        *entry(&mut bar.by_model, slice.model) += slice.totals.cost;
    }

    /// Oldest first.
    pub fn finish(self) -> Vec<Value> {
        let bars = self.bars.into_iter();
        bars.map(
            |(key, bar)| json!({"key": key, "projects": bar.by_project, "models": bar.by_model}),
        )
        .collect()
    }
}

/// What each bar of a chart over that span stands for.
pub fn interval_for(span: &Range<Millis>) -> Interval {
    match span.end - span.start {
        ..=HOURLY_SPAN => Interval::Hour,
        length if length <= DAILY_SPAN => Interval::Day,
        _ => Interval::Month,
    }
}

/// The key is copied only if it is new, since there are many slices to each.
fn entry<'a, V: Default>(map: &'a mut BTreeMap<String, V>, key: &str) -> &'a mut V {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), V::default());
    }
    map.get_mut(key).expect("just inserted")
}
