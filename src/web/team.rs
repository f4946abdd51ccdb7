//! The dashboard's page of the team, which is read from its database.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::query::ViewQuery;
use super::site::Site;
use super::spend_chart::interval_for;
use crate::insight::{Interval, TeamReport, Timetable};
use crate::money::Money;
use crate::team::{Database, Key, Sum, TeamFilter};
use crate::time::Millis;

/// Of each ranking and list.
const MAX_ROWS: usize = 100;

/// A database that cannot be reached is something to show, and no failure of the page.
pub fn view(site: &Site, query: &ViewQuery) -> Result<Value> {
    let Some(membership) = site.config.get().membership.clone() else { return Ok(Value::Null) };
    let connected =
        Database::connect(&membership.url).and_then(|database| Ok((database.about()?, database)));
    let (about, database) = match connected {
        Ok(connected) => connected,
        Err(error) => {
            return Ok(
                json!({"error": format!("{error:#}"), "unsent_calls": site.ledger.unsent_calls()?}),
            );
        }
    };
    let zone = about.zone()?;
    let now = about.now.as_millisecond();
    let filter = TeamFilter { calls: query.as_typed(now, &zone)?, member: query.member.clone() };
    let charted = [Key::Project, Key::Model].into_iter().find(|key| query.by == <&str>::from(key));
    let charted = charted.unwrap_or(Key::Member);

    let mut page = json!({
        "team": about,
        "sees_all": about.sees_all(),
        "span": super::query::span(&filter.calls),
    });
    for key in [Key::Member, Key::Project, Key::Model] {
        let mut sums = database.sums(key, key == charted, &filter, &zone)?;
        let mut report = TeamReport::by_key(key, &mut sums);
        if key == charted {
            page["bars"] = bars(&sums, filter.calls.since, filter.calls.until.min(now + 1), &zone);
            page["total"] = json!(report.total);
        }
        report.rows.truncate(MAX_ROWS);
        page[<&str>::from(key)] = json!(report.rows);
    }
    let mut standings = database.standings()?;
    standings.sort_by_key(|standing| {
        i128::from(standing.left()) * 1000 / i128::from(standing.size().max(1))
    });
    standings.truncate(MAX_ROWS);
    page["budgets"] = json!(standings);
    let unsettled = database.leases()?.into_iter().filter(|lease| lease.unsettled);
    page["unsettled"] = json!(Vec::from_iter(unsettled.take(MAX_ROWS)));
    Ok(page)
}

/// A bar for each day or month from `since`, or else from the first call, with the cost of each key in it.
fn bars(sums: &[Sum], since: Millis, until: Millis, zone: &TimeZone) -> Value {
    let first_day = sums.iter().filter_map(|sum| sum.day).min().unwrap_or(until);
    let span = if since > 0 { since..until } else { first_day..until };
    let interval = match interval_for(&span) {
        Interval::Hour => Interval::Day,
        longer => longer,
    };
    let mut timetable = Timetable::new(interval, zone);
    let mut bars: BTreeMap<String, BTreeMap<String, Money>> =
        timetable.keys_in(span).into_iter().map(|key| (key, BTreeMap::new())).collect();
    for sum in sums {
        let bar = bars.entry(timetable.key_at(sum.day.unwrap_or_default()).to_owned()).or_default();
        *bar.entry(sum.keys.concat()).or_default() += sum.totals.cost;
    }
    bars.into_iter().map(|(key, parts)| json!({"key": key, "parts": parts})).collect()
}
