//! The dashboard's data. These routes serve the embedded pages alone, and change with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::extract::{Query, State};
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::site::Site;
use crate::attribution::Source;
use crate::insight::{self, Grouping, Groups, Row};
use crate::ledger::Filter;
use crate::money::Money;
use crate::time::{self, DAY, HOUR};

const PAGE: usize = 50;
/// The chart of spending has a bar for each hour up to this span, and then for each day.
const HOURLY_SPAN: i64 = 2 * DAY;
const MAX_BARS: usize = 370;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    since: Option<String>,
    project: Option<String>,
    session: Option<String>,
    search: String,
    sort: String,
    ascending: bool,
    page: usize,
}

impl Asked {
    fn filter(&self, site: &Site) -> Result<Filter> {
        let since = self
            .since
            .as_ref()
            .filter(|since| *since != "all")
            .map(|since| time::parse_since(since, time::now(), &site.config.get().zone));
        let since = since.transpose().map_err(|why| anyhow!(why))?.unwrap_or(0).max(0);
        Ok(Filter { project: self.project.clone(), session: self.session.clone(), since })
    }
}

pub fn routes() -> Router<Arc<Site>> {
    let views: [(&str, View); 5] = [
        ("pulse", pulse),
        ("overview", overview),
        ("sessions", sessions),
        ("session", session),
        ("advice", advice),
    ];
    views.into_iter().fold(Router::new(), |router, (name, view)| {
        router.route(&format!("/_bursar/data/{name}"), serve(view))
    })
}

type View = fn(&Site, &Asked) -> Result<Value>;

fn serve(view: View) -> MethodRouter<Arc<Site>> {
    get(async move |State(site): State<Arc<Site>>, Query(asked): Query<Asked>| {
        let answer = tokio::task::block_in_place(|| view(&site, &asked));
        answer.map(Json).map_err(|error| (StatusCode::BAD_REQUEST, format!("{error:#}")))
    })
}

/// Cheap enough to ask every second or two.
fn pulse(site: &Site, _: &Asked) -> Result<Value> {
    let config = site.config.get();
    Ok(
        json!({"revision": site.ledger.revision()?, "demo": site.is_demo, "mode": config.settings.mode, "zone": config.zone.iana_name()}),
    )
}

fn overview(site: &Site, asked: &Asked) -> Result<Value> {
    let (config, mut filter, now) = (site.config.get(), asked.filter(site)?, time::now());
    let (zone, hourly) = (&config.zone, now - filter.since <= HOURLY_SPAN);
    let [mut projects, mut models, mut times] =
        [Grouping::Project, Grouping::Model, if hourly { Grouping::Hour } else { Grouping::Day }]
            .map(|grouping| Groups::new(grouping, zone));
    let (mut bars, mut first) = (BTreeMap::<String, [BTreeMap<String, Money>; 2]>::new(), now);
    if !hourly {
        // Whole days, so that the first bar is full and the sources add up to the total.
        filter.since = time::start_of_day(filter.since, zone).max(0);
    }
    site.ledger.each_slice(&filter, |slice| {
        first = first.min(slice.quarter);
        let [by_project, by_model] = bars.entry(times.add(slice).to_owned()).or_default();
        *by_project.entry(projects.add(slice).to_owned()).or_default() += slice.totals.cost;
        *by_model.entry(models.add(slice).to_owned()).or_default() += slice.totals.cost;
    })?;
    let start = if filter.since > 0 { filter.since } else { first };
    let steps = std::iter::successors(Some(now), |at| {
        Some(if hourly { at - HOUR } else { time::start_of_day(*at, zone) - 1 })
    });
    for at in steps.take_while(|at| *at >= start).take(MAX_BARS) {
        bars.entry(if hourly { time::to_hour(at, zone) } else { time::to_date(at, zone) })
            .or_default();
    }
    let skipped = bars.len().saturating_sub(MAX_BARS);
    let bars: Vec<Value> = bars
        .into_iter()
        .skip(skipped)
        .map(
            |(key, [projects, models])| json!({"key": key, "projects": projects, "models": models}),
        )
        .collect();
    let projects = projects.finish();
    let whole_days =
        Filter { since: time::start_of_day(filter.since, zone).max(0), ..filter.clone() };
    Ok(json!({
        "total": insight::total(&projects), "projects": projects, "models": models.finish(), "bars": bars,
        "sources": site.ledger.sources(&whole_days, &[], 1)?, "misses": site.ledger.misses(&filter)?,
        "budgets": insight::budget_statuses(&site.ledger, &config.budgets(), now, zone)?,
        "quotas": site.ledger.quotas(now)?, "levers_off": site.ledger.levers_off(now)?,
    }))
}

fn sessions(site: &Site, asked: &Asked) -> Result<Value> {
    let mut rows = insight::report(
        &site.ledger,
        Grouping::Session,
        &asked.filter(site)?,
        &site.config.get().zone,
    )?;
    let search = asked.search.to_lowercase();
    rows.retain(|row| {
        let Some(session) = row.session.as_ref().filter(|_| !search.is_empty()) else {
            return true;
        };
        let text = format!(
            "{} {} {} {}",
            row.key,
            session.project,
            session.agent,
            session.model.as_deref().unwrap_or_default()
        )
        .to_lowercase();
        search.split_whitespace().all(|word| text.contains(word))
    });
    let rank = |row: &Row| match asked.sort.as_str() {
        "cost" => row.totals.cost.0,
        "calls" => row.totals.requests as i64,
        "saved" => row.totals.saved.net().0,
        "cached" => (row.totals.cache_hit_rate().unwrap_or_default() * 1e6) as i64,
        _ => row.session.as_ref().map_or(0, |session| session.ended),
    };
    rows.sort_by_cached_key(|row| if asked.ascending { rank(row) } else { -rank(row) });
    let shown: Vec<&Row> = rows.iter().skip(asked.page.saturating_mul(PAGE)).take(PAGE).collect();
    Ok(json!({"count": rows.len(), "page_size": PAGE, "rows": shown}))
}

fn session(site: &Site, asked: &Asked) -> Result<Value> {
    let filter = Filter { since: 0, ..asked.filter(site)? };
    let rows = insight::report(&site.ledger, Grouping::Session, &filter, &site.config.get().zone)?;
    let Some((row, session)) = rows
        .first()
        .filter(|_| filter.session.is_some())
        .and_then(|row| Some((row, row.session.as_ref()?)))
    else {
        return Ok(Value::Null);
    };
    let filter = Filter { project: Some(session.project.clone()), ..filter };
    Ok(json!({
        "session": row, "calls": site.ledger.calls(session.id)?, "makeup_sources": Source::ALL,
        "sources": site.ledger.sources(&filter, &[], 3)?, "misses": site.ledger.misses(&filter)?,
    }))
}

fn advice(site: &Site, asked: &Asked) -> Result<Value> {
    let (now, filter) = (time::now(), asked.filter(site)?);
    Ok(json!(insight::advise(
        &site.ledger,
        &Filter { since: now - 28 * DAY, ..filter },
        now,
        &site.config.get().zone
    )?))
}
