//! The dashboard's data. These routes serve the embedded pages alone, and change with them.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Query, State};
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::query::{ViewQuery, span};
use super::site::Site;
use super::spend_chart::SpendChart;
use crate::attribution::Source;
use crate::insight::{self, CallEdits, Grouping, Groups, Row};
use crate::ledger::{CallDetail, Filter, SourceRow};
use crate::money::Money;
use crate::planner::Lever;
use crate::time;

const PAGE_SIZE: usize = 50;
const LATEST_SESSIONS: usize = 6;
/// So many of a call's new edits are open at first.
const OPEN_EDITS: usize = 3;
/// A cache hit rate is sorted as a whole number of millionths.
const RATE_SCALE: f64 = 1e6;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/_bursar/data/pulse", serve(pulse))
        .route("/_bursar/data/overview", serve(overview))
        .route("/_bursar/data/sessions", serve(sessions))
        .route("/_bursar/data/session", serve(session))
        .route("/_bursar/data/sources", serve(sources))
        .route("/_bursar/data/advice", serve(advice))
        .route("/_bursar/data/team", serve(super::team::view))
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
        "revision": site.revision(time::now())?,
        "demo": site.is_demo,
        "team": config.membership.is_some(),
        "mode": config.settings.mode,
        "zone": config.zone.iana_name(),
    }))
}

fn overview(site: &Site, query: &ViewQuery) -> Result<Value> {
    let config = site.config.get();
    let zone = &config.zone;
    let ledger = &site.ledger;
    let filter = query.filter(site)?;
    let now = time::now();
    let first_call = ledger.first_activity()?.unwrap_or(now);
    let start = if filter.since > 0 { filter.since } else { first_call };
    let mut chart = SpendChart::new(start..filter.until.min(now + 1), zone);

    let mut projects = Groups::new(Grouping::Project, ledger, zone)?;
    let mut models = Groups::new(Grouping::Model, ledger, zone)?;
    let mut sessions = Groups::new(Grouping::Session, ledger, zone)?;
    ledger.each_slice(&filter, |slice| {
        chart.add(slice);
        projects.add(slice);
        models.add(slice);
        sessions.add(slice);
    })?;
    let projects = projects.finish();
    let sessions = sessions.finish();
    Ok(json!({
        "span": span(&filter),
        "first_call_ms": first_call,
        "total": insight::total(&projects),
        "projects": projects,
        "models": models.finish(),
        "bars": chart.finish(),
        "session_count": sessions.len(),
        "sessions": sessions[..sessions.len().min(LATEST_SESSIONS)],
        "sources": insight::sources(ledger, &filter, &[], SourceRow::BY_SOURCE, zone)?,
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
    let filter = query.filter(site)?;
    let mut rows = insight::report(&site.ledger, Grouping::Session, &filter, zone)?;
    let search = query.search.to_lowercase();
    if !search.is_empty() {
        rows.retain(|row| matches_search(row, &search));
    }
    rows.sort_by_cached_key(|row| {
        let rank = rank(row, &query.sort);
        if query.ascending { rank } else { -rank }
    });
    Ok(json!({"span": span(&filter), "list": page_of(&rows, query.page)}))
}

/// A page beyond the last is the last.
fn page_of<T: Serialize>(rows: &[T], page: usize) -> Value {
    let pages = rows.len().div_ceil(PAGE_SIZE).max(1);
    let page = page.min(pages - 1);
    let shown = rows.chunks(PAGE_SIZE).nth(page).unwrap_or_default();
    json!({"count": rows.len(), "page": page, "pages": pages, "rows": shown})
}

/// `search` is in lower case, and each of its words must be found.
fn matches_search(row: &Row, search: &str) -> bool {
    let Some(session) = &row.session else { return true };
    let model = session.model.as_deref().unwrap_or_default();
    let title = session.title.as_deref().unwrap_or_default();
    let subagents = Vec::from_iter(row.subagents.iter().map(|part| part.key.as_str()));
    let parts = [
        &row.key,
        &subagents.join(" "),
        &session.project,
        &session.agent,
        &session.branch,
        &session.tags.join(" "),
        model,
        title,
    ];
    let text = parts.join(" ").to_lowercase();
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
    let filter = query.filter(site)?;
    let rows = insight::report(&site.ledger, Grouping::Session, &filter, zone)?;
    if filter.session.is_none() {
        return Ok(Value::Null);
    }
    let Some(row) = rows.first() else { return Ok(Value::Null) };
    let Some(session) = &row.session else { return Ok(Value::Null) };
    let filter = Filter::of_session(&session.project, &session.name);
    let calls = site.ledger.calls(session.id)?;
    Ok(json!({
        "session": row,
        "chosen": chosen_call(site, query, &calls)?,
        "calls": calls,
        "makeup_sources": Source::ALL,
        "simulated_levers": Lever::SAVING,
        "sources": site.ledger.sources(&filter, &[], SourceRow::BY_SUBJECT)?,
        "misses": site.ledger.misses(&filter)?,
        "refusals": site.ledger.refusals(&filter)?,
    }))
}

fn chosen_call(site: &Site, query: &ViewQuery, calls: &[CallDetail]) -> Result<Value> {
    let Some(index) = calls.iter().position(|call| Some(&call.id) == query.call.as_ref()) else {
        return Ok(Value::Null);
    };
    let mut edits = CallEdits::of(&site.ledger, calls, index)?;
    edits.compare(&site.originals, OPEN_EDITS, |edit| {
        query.edit.map_or(edit.is_new, |wanted| edit.number == wanted)
    });
    Ok(json!({"edits": edits.shown, "why_no_edits": calls[index].why_no_edits()}))
}

/// One level of the bill by source.
fn sources(site: &Site, query: &ViewQuery) -> Result<Value> {
    let filter = query.filter(site)?;
    let within = query.within();
    let bill = site.ledger.total(&filter)?;
    let mut rows = insight::sources(
        &site.ledger,
        &filter,
        &within,
        within.len() + 1,
        &site.config.get().zone,
    )?;
    SourceRow::mark_unpriced(&mut rows, &bill);
    let cost: Money = rows.iter().map(|row| row.cost_usd).sum();
    Ok(
        json!({"span": span(&filter), "bill": bill, "cost_usd": cost, "list": page_of(&rows, query.page)}),
    )
}

fn advice(site: &Site, query: &ViewQuery) -> Result<Value> {
    let now = time::now();
    let mut filter = query.filter(site)?;
    if query.since.is_none() {
        filter = insight::usual_advice_span(&site.ledger, &filter, now)?;
    }
    Ok(json!(insight::advise(&site.ledger, &filter, now, &site.config.get())?))
}
