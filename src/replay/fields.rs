//! Reads the times and counts in a log.

use crate::json::Value;
use crate::time::Millis;

pub fn time_of(timestamp: Value) -> Option<Millis> {
    Some(timestamp.text().parse::<jiff::Timestamp>().ok()?.as_millisecond())
}

/// A count, which a log that has been through other tools may hold as text.
pub fn count(value: Value) -> Option<u64> {
    value.count().or_else(|| value.text().trim().parse::<u32>().ok().map(u64::from))
}

/// The sum of those counts, or `None` if `usage` has none of them.
pub fn sum_of_counts(usage: Value, keys: &[&str]) -> Option<u64> {
    keys.iter().filter_map(|key| count(usage.get(key))).reduce(u64::saturating_add)
}
