//! Reads the times and counts in a log.

use crate::agents::{Title, TitleOrigin};
use crate::json::Value;
use crate::money::Money;
use crate::time::Millis;

/// The start of the year 2039, near which a call's id runs out of bits.
const LATEST_TIME: Millis = 2_177_452_800_000;
/// A higher cost for one call is a fault of the agent's.
const MAX_COST_USD: f64 = 1e6;

/// From a timestamp, or from milliseconds.
pub fn time_of(time: Value) -> Option<Millis> {
    let at = match time.number() {
        Some(millis) => millis as Millis,
        None => time.text().parse::<jiff::Timestamp>().ok()?.as_millisecond(),
    };
    (1..LATEST_TIME).contains(&at).then_some(at)
}

/// A count, which a log that has been through other tools may hold as text.
pub fn count(value: Value) -> Option<u64> {
    value.count().or_else(|| value.text().trim().parse::<u32>().ok().map(u64::from))
}

/// The count of that name, or 0.
pub fn count_in(object: Value, name: &str) -> u64 {
    count(object.get(name)).unwrap_or_default()
}

/// Agents write 0 for a cost that they do not know.
pub fn stated_cost(usd: Value) -> Option<Money> {
    usd.number().filter(|usd| *usd > 0.0 && *usd < MAX_COST_USD).map(Money::from_usd)
}

/// Takes the new text, if there is one.
pub fn update(text: &mut String, newer: Value) {
    let newer = newer.text();
    if !newer.is_empty() && *text != newer {
        *text = newer.into_owned();
    }
}

/// The title that the user's words in this content give. It is a string, or a list of parts.
pub fn title_in(content: Value) -> Option<Title> {
    let texts = [content].into_iter().chain(content.items().map(|part| part.get("text")));
    texts.into_iter().find_map(|text| Title::new(TitleOrigin::FirstPrompt, &text.text()))
}
