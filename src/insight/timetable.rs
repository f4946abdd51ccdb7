//! Names the hour, day, week or month that a time falls in.

use std::ops::Range;

use jiff::tz::TimeZone;

use crate::budget::Period;
use crate::time::{self, HOUR, MINUTE, Millis};

#[derive(Clone, Copy, PartialEq)]
pub enum Interval {
    Hour,
    Day,
    /// From Monday, and named by that day.
    Week,
    Month,
}

/// Times mostly come in order, so the last answer spares working out the next.
pub struct Timetable<'a> {
    interval: Interval,
    zone: &'a TimeZone,
    span: Range<Millis>,
    key: String,
}

impl<'a> Timetable<'a> {
    pub fn new(interval: Interval, zone: &'a TimeZone) -> Self {
        Self { interval, zone, span: 0..0, key: String::new() }
    }

    /// Keys sort as their times do.
    pub fn key_at(&mut self, at: Millis) -> &str {
        if !self.span.contains(&at) {
            self.move_to(at);
        }
        &self.key
    }

    pub fn keys_in(&mut self, span: Range<Millis>) -> Vec<String> {
        let mut keys = Vec::new();
        let mut at = span.start;
        while at < span.end {
            keys.push(self.key_at(at).to_owned());
            at = self.span.end;
        }
        keys
    }

    fn move_to(&mut self, at: Millis) {
        let zone = self.zone;
        let in_calendar = |period: Period| period.window(at, zone).range();
        self.span = match self.interval {
            Interval::Hour => {
                let start = at
                    - at.rem_euclid(MINUTE)
                    - Millis::from(time::zoned(at, zone).minute()) * MINUTE;
                start..start + HOUR
            }
            Interval::Day => in_calendar(Period::Day),
            Interval::Week => in_calendar(Period::Week),
            Interval::Month => in_calendar(Period::Month),
        };
        self.key = match self.interval {
            Interval::Hour => time::to_hour(at, zone),
            Interval::Day | Interval::Week => time::to_date(self.span.start, zone),
            Interval::Month => time::to_month(at, zone),
        };
    }
}
