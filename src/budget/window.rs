//! The stretch of time that a budget covers. It follows from the clock, so nothing ever resets.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, ToSpan};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::time::{self, HOUR, Millis};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Period {
    /// The last 60 minutes, for the brake.
    #[value(skip)]
    #[serde(skip_deserializing)]
    Hour,
    #[default]
    Day,
    Week,
    Month,
    Session,
    Total,
    /// One `bursar run`, for its cap.
    #[value(skip)]
    #[serde(skip_deserializing)]
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: Millis,
    pub end: Option<Millis>,
}

impl Window {
    pub fn range(self) -> Range<Millis> {
        self.start..self.end.unwrap_or(Millis::MAX)
    }
}

impl Period {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn phrase(self) -> &'static str {
        match self {
            Self::Hour => "per hour",
            Self::Day => "per day",
            Self::Week => "per week",
            Self::Month => "per month",
            Self::Session => "per session",
            Self::Total => "in total",
            Self::Run => "for this run",
        }
    }

    pub fn window(self, now: Millis, zone: &TimeZone) -> Window {
        let today = time::zoned(now, zone).date();
        let from_day = |first: Date, length: Span| Window {
            start: time::start_of_date(first, zone).unwrap_or(now),
            end: time::start_of_date(first.saturating_add(length), zone),
        };
        match self {
            Self::Hour => Window { start: now - HOUR, end: None },
            Self::Day => from_day(today, 1.day()),
            Self::Week => {
                let since_monday = today.weekday().to_monday_zero_offset().days();
                from_day(today.saturating_sub(since_monday), 1.week())
            }
            Self::Month => from_day(today.first_of_month(), 1.month()),
            Self::Session | Self::Total | Self::Run => Window { start: 0, end: None },
        }
    }
}
