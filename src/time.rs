//! Wall-clock time, in milliseconds since the Unix epoch.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

pub fn now() -> Millis {
    Timestamp::now().as_millisecond()
}

pub fn zoned(at: Millis, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_millisecond(at).unwrap_or_default().to_zoned_datetime(zone.clone())
}

/// The first instant of the local day that holds `at`.
pub fn start_of_day(at: Millis, zone: &TimeZone) -> Millis {
    zoned(at, zone).start_of_day().map_or(at, |start| start.timestamp().as_millisecond())
}

/// As "2026-12-25 14:05".
pub fn to_minute(at: Millis, zone: &TimeZone) -> String {
    zoned(at, zone).strftime("%Y-%m-%d %H:%M").to_string()
}
