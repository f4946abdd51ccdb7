//! The stretch of time that a budget covers. It follows from the clock, so nothing ever resets.

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::time::{self, HOUR, Millis};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: Millis,
    pub end: Option<Millis>,
}

impl Period {
    pub fn name(self) -> &'static str {
        self.phrase().rsplit(' ').next().unwrap_or_default()
    }

    pub fn phrase(self) -> &'static str {
        match self {
            Self::Hour => "per hour",
            Self::Day => "per day",
            Self::Week => "per week",
            Self::Month => "per month",
            Self::Session => "per session",
            Self::Total => "in total",
        }
    }

    pub fn window(self, now: Millis, zone: &TimeZone) -> Window {
        let today = time::zoned(now, zone).date();
        let (first, length) = match self {
            Self::Hour => return Window { start: now - HOUR, end: None },
            Self::Session | Self::Total => return Window { start: 0, end: None },
            Self::Day => (today, 1.day()),
            Self::Week => {
                (today.saturating_sub(today.weekday().to_monday_zero_offset().days()), 1.week())
            }
            Self::Month => (today.first_of_month(), 1.month()),
        };
        let start = |date: Date| time::start_of_date(date, zone);
        Window { start: start(first).unwrap_or(now), end: start(first.saturating_add(length)) }
    }
}
