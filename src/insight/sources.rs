//! The bill by source for any span of time. The ledger keeps it by whole days.

use std::collections::HashMap;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::groups::{Grouping, Row, report};
use crate::budget::Period;
use crate::ledger::{Filter, Ledger, SourceRow};
use crate::money::{Money, apportion};
use crate::time::{self, Millis};

/// The labels under `within`, summed to `depth` levels, dearest first. They add up to the span's bill.
pub fn sources(
    ledger: &Ledger,
    filter: &Filter,
    within: &[String],
    depth: usize,
    zone: &TimeZone,
) -> Result<Vec<SourceRow>> {
    let first_midnight = Period::Day.window(filter.since - 1, zone).range().end;
    let last_midnight =
        if filter.has_end() { time::start_of_day(filter.until, zone) } else { Millis::MAX };
    let whole_days = filter.between(first_midnight, last_midnight);
    let mut rows = ledger.sources(&whole_days, within, depth)?;

    let head = filter.between(0, first_midnight);
    let tail = filter.between(last_midnight.max(first_midnight), Millis::MAX);
    let mut others = Vec::new();
    for part_of_day in [head, tail].iter().filter(|part| part.since < part.until) {
        let day = Period::Day.window(part_of_day.since, zone).range();
        for session in report(ledger, Grouping::Session, part_of_day, zone)? {
            let mut labels = scaled_to_session(ledger, &session, day.start, day.end)?;
            labels.retain(|label| label.path.starts_with(within));
            others.extend(SourceRow::folded(&labels, depth));
        }
    }
    if !others.is_empty() {
        add_rows(&mut rows, others);
    }
    Ok(rows)
}

/// The session's labels on that day, each with its usual share of what the row has.
fn scaled_to_session(
    ledger: &Ledger,
    row: &Row,
    day_start: Millis,
    day_end: Millis,
) -> Result<Vec<SourceRow>> {
    let Some(session) = &row.session else { return Ok(Vec::new()) };
    let filter = Filter::of_session(&session.project, &session.name);
    let mut labels =
        ledger.sources(&filter.between(day_start, day_end), &[], SourceRow::BY_SUBJECT)?;
    if labels.is_empty() {
        // Its days were those of another time zone.
        labels = ledger.sources(&filter, &[], SourceRow::BY_SUBJECT)?;
    }
    let totals = &row.totals;
    let costs: Vec<u64> = labels.iter().map(|label| label.cost_usd.0.max(0) as u64).collect();
    let all_requests = labels.iter().map(|label| label.requests).max().unwrap_or(0);
    let share = (totals.requests as f64 / all_requests.max(1) as f64).min(1.0);
    for (label, cost) in labels.iter_mut().zip(apportion(totals.cost.0, &costs)) {
        label.cost_usd = Money(cost);
        label.avoidable_usd = label.avoidable_usd.times(share);
        for count in
            [&mut label.requests, &mut label.items, &mut label.item_tokens, &mut label.items_used]
        {
            *count = (*count as f64 * share).ceil() as u64;
        }
    }
    spread(&mut labels, totals.input, |label| &mut label.input_tokens);
    spread(&mut labels, totals.cache_read, |label| &mut label.cache_read_tokens);
    spread(&mut labels, totals.cache_write, |label| &mut label.cache_write_tokens);
    spread(&mut labels, totals.output, |label| &mut label.output_tokens);
    Ok(labels)
}

/// Makes that count of the labels add up to `total`.
fn spread(labels: &mut [SourceRow], total: u64, count: fn(&mut SourceRow) -> &mut u64) {
    let weights: Vec<u64> = labels.iter_mut().map(|label| *count(label)).collect();
    for (label, tokens) in labels.iter_mut().zip(apportion(total as i64, &weights)) {
        *count(label) = tokens as u64;
    }
}

/// `others` are of other calls than `rows`.
fn add_rows(rows: &mut Vec<SourceRow>, others: Vec<SourceRow>) {
    let mut indexes: HashMap<Vec<String>, usize> =
        rows.iter().map(|row| row.path.clone()).zip(0..).collect();
    for other in others {
        let index = *indexes.entry(other.path.clone()).or_insert(rows.len());
        match rows.get_mut(index) {
            Some(row) => {
                row.requests += other.requests;
                row.add_all_but_requests(&other);
            }
            None => rows.push(other),
        }
    }
    SourceRow::sort_dearest_first(rows);
}
