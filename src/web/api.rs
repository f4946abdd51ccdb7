//! The dashboard's data. These routes serve the embedded pages alone, and change with them.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Query, State};
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use http::StatusCode;
use serde_json::{Value, json};

use super::query::ViewQuery;
use super::site::Site;
use super::spend_chart::SpendChart;
use crate::attribution::Source;
use crate::insight::{self, Grouping, Groups, Row};
use crate::ledger::{Filter, SourceRow};
use crate::time::{self, DAY, Millis};

const PAGE_SIZE: usize = 50;
const ADVICE_SPAN: Millis = 28 * DAY;
/// A cache hit rate is sorted as a whole number of millionths.
const RATE_SCALE: f64 = 1e6;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/_bursar/data/pulse", serve(pulse))
        .route("/_bursar/data/overview", serve(overview))
        .route("/_bursar/data/sessions", serve(sessions))
        .route("/_bursar/data/session", serve(session))
        .route("/_bursar/data/advice", serve(advice))
}

type View = fn(&Site, &ViewQuery) -> Result<Value>;

fn serve(view: View) -> MethodRouter<Arc<Site>> {
    get(async move |State(site): State<Arc<Site>>, Query(query): Query<ViewQuery>| {
        let answer = tokio::task::block_in_place(|| view(&site, &query));
        answer.map(Json).map_err(|error| (StatusCode::BAD_REQUEST, format!("{error:#}")))
    })
}

/// Cheap enough to ask every second or two.
fn pulse(site: &Site, _: &ViewQuery) -> Result<Value> {
    let config = site.config.get();
    Ok(json!({
        "revision": site.ledger.revision()?,
        "demo": site.is_demo,
        "mode": config.settings.mode,
        "zone": config.zone.iana_name(),
    }))
}

fn overview(site: &Site, query: &ViewQuery) -> Result<Value> {
    let config = site.config.get();
    let zone = &config.zone;
    let asked = query.filter(zone)?;
    let now = time::now();
    let mut chart = SpendChart::new(asked.since, now, zone);
    let filter = Filter { since: chart.since, ..asked };

    let mut projects = Groups::new(Grouping::Project, zone);
    let mut models = Groups::new(Grouping::Model, zone);
    site.ledger.each_slice(&filter, |slice| {
        chart.add(slice);
        projects.add(slice);
        models.add(slice);
    })?;
    let projects = projects.finish();
    let whole_days =
        Filter { since: time::start_of_day(filter.since, zone).max(0), ..filter.clone() };
    Ok(json!({
        "total": insight::total(&projects),
        "projects": projects,
        "models": models.finish(),
        "bars": chart.finish(),
        "sources": site.ledger.sources(&whole_days, &[], SourceRow::BY_SOURCE)?,
        "misses": site.ledger.misses(&filter)?,
        "budgets": site.budget_statuses(now)?,
        "refusals": site.ledger.refusals(&filter)?,
        "now_ms": now,
        "quotas": site.ledger.quotas(now)?,
        "levers_off": site.ledger.levers_off_in(filter.project.as_deref(), now)?,
    }))
}

fn sessions(site: &Site, query: &ViewQuery) -> Result<Value> {
    let zone = &site.config.get().zone;
    let mut rows = insight::report(&site.ledger, Grouping::Session, &query.filter(zone)?, zone)?;
    let search = query.search.to_lowercase();
    if !search.is_empty() {
        rows.retain(|row| matches_search(row, &search));
    }
    rows.sort_by_cached_key(|row| {
        let rank = rank(row, &query.sort);
        if query.ascending { rank } else { -rank }
    });
    let skipped = query.page.saturating_mul(PAGE_SIZE);
    let shown: Vec<&Row> = rows.iter().skip(skipped).take(PAGE_SIZE).collect();
    Ok(json!({"count": rows.len(), "page_size": PAGE_SIZE, "rows": shown}))
}

/// `search` is in lower case, and each of its words must be found.
fn matches_search(row: &Row, search: &str) -> bool {
    let Some(session) = &row.session else { return true };
    let model = session.model.as_deref().unwrap_or_default();
    let text = format!("{} {} {} {model}", row.key, session.project, session.agent).to_lowercase();
    search.split_whitespace().all(|word| text.contains(word))
}

fn rank(row: &Row, sort: &str) -> i64 {
    match sort {
        "cost" => row.totals.cost.0,
        "calls" => row.totals.requests as i64,
        "saved" => row.totals.saved.net().0,
        "cached" => (row.totals.cache_hit_rate().unwrap_or_default() * RATE_SCALE) as i64,
        _ => row.session.as_ref().map_or(0, |session| session.ended),
    }
}

fn session(site: &Site, query: &ViewQuery) -> Result<Value> {
    let zone = &site.config.get().zone;
    let filter = Filter { since: 0, ..query.filter(zone)? };
    let rows = insight::report(&site.ledger, Grouping::Session, &filter, zone)?;
    if filter.session.is_none() {
        return Ok(Value::Null);
    }
    let Some(row) = rows.first() else { return Ok(Value::Null) };
    let Some(session) = &row.session else { return Ok(Value::Null) };
    let filter = Filter { project: Some(session.project.clone()), ..filter };
    Ok(json!({
        "session": row,
        "calls": site.ledger.calls(session.id)?,
        "makeup_sources": Source::ALL,
        "sources": site.ledger.sources(&filter, &[], SourceRow::BY_SUBJECT)?,
        "misses": site.ledger.misses(&filter)?,
        "refusals": site.ledger.refusals(&filter)?,
    }))
}

fn advice(site: &Site, query: &ViewQuery) -> Result<Value> {
    let config = site.config.get();
    let now = time::now();
    let filter = Filter { since: now - ADVICE_SPAN, ..query.filter(&config.zone)? };
    let advice = insight::advise(&site.ledger, &filter, now, &config)?;
    Ok(json!(advice))
}
