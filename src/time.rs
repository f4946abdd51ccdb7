//! Wall-clock time, in milliseconds since the Unix epoch.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

pub fn now() -> Millis {
    Timestamp::now().as_millisecond() + test_offset().unwrap_or(0)
}

/// Tests move the clock of a debug build through a file. A release build ignores it.
fn test_offset() -> Option<Millis> {
    if !cfg!(debug_assertions) {
        return None;
    }
    let file = std::env::var_os("BURSAR_TEST_CLOCK")?;
    let seconds: i64 = std::fs::read_to_string(file).ok()?.parse().ok()?;
    Some(seconds * SECOND)
}

pub fn zoned(at: Millis, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_millisecond(at).unwrap_or_default().to_zoned_datetime(zone.clone())
}

/// The first instant of the local day that holds `at`.
pub fn start_of_day(at: Millis, zone: &TimeZone) -> Millis {
    zoned(at, zone).start_of_day().map_or(at, |start| start.timestamp().as_millisecond())
}

pub fn start_of_date(date: Date, zone: &TimeZone) -> Option<Millis> {
    Some(date.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_millisecond())
}

/// As "2026-12-25 14:05".
pub fn to_minute(at: Millis, zone: &TimeZone) -> String {
    zoned(at, zone).strftime("%Y-%m-%d %H:%M").to_string()
}

/// As "2026-12-25 14:00".
pub fn to_hour(at: Millis, zone: &TimeZone) -> String {
    zoned(at, zone).strftime("%Y-%m-%d %H:00").to_string()
}

/// As "2026-12-25".
pub fn to_date(at: Millis, zone: &TimeZone) -> String {
    zoned(at, zone).date().to_string()
}

/// As "2026-12".
pub fn to_month(at: Millis, zone: &TimeZone) -> String {
    zoned(at, zone).strftime("%Y-%m").to_string()
}

/// Either end may be open. A day that is given as the end is the last one in the span.
pub fn parse_span(
    since: Option<&str>,
    until: Option<&str>,
    now: Millis,
    zone: &TimeZone,
) -> Result<Range<Millis>, String> {
    let start = since.map(|text| parse_since(text, now, zone)).transpose();
    let start = start.map_err(|why| format!("--since: {why}"))?.unwrap_or(0).max(0);
    let Some(until) = until.map(str::trim) else { return Ok(start..Millis::MAX) };
    let mut end = parse_since(until, now, zone).map_err(|why| format!("--until: {why}"))?;
    let is_date = until.parse::<Date>().is_ok() && !until.contains(['T', 't', ' ']);
    if is_date || ["today", "yesterday"].contains(&until.to_lowercase().as_str()) {
        // No day is as long as a day and a half.
        end = start_of_day(end + DAY * 3 / 2, zone);
    }
    if end <= start {
        return Err(format!(
            "--until {until} ends before --since begins, at {}; swap them",
            to_minute(start, zone)
        ));
    }
    Ok(start..end)
}

/// Reads `today`, `yesterday`, a date, a date and time, or a length such as `7d` or `3 hours`.
pub fn parse_since(text: &str, now: Millis, zone: &TimeZone) -> Result<Millis, String> {
    let text = text.trim();
    let moment = match text.to_lowercase().as_str() {
        "today" => Some(start_of_day(now, zone)),
        "yesterday" => Some(start_of_day(start_of_day(now, zone) - 1, zone)),
        _ => parse_moment(text, zone).or_else(|| parse_time_ago(text, now, zone)),
    };
    moment.ok_or_else(|| format!("{text:?} is not a time; give today, yesterday, a date such as 2026-12-01, or a length such as 24h or 7d"))
}

/// A date or time without an offset is taken to be in `zone`.
fn parse_moment(text: &str, zone: &TimeZone) -> Option<Millis> {
    if let Ok(timestamp) = text.parse::<Timestamp>() {
        return Some(timestamp.as_millisecond());
    }
    let local: DateTime = text.parse().ok()?;
    Some(local.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_millisecond())
}

fn parse_time_ago(text: &str, now: Millis, zone: &TimeZone) -> Option<Millis> {
    let length: Span = text.parse().ok()?;
    let moment = zoned(now, zone).checked_sub(length.abs()).ok()?;
    Some(moment.timestamp().as_millisecond())
}
