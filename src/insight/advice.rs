//! Findings from the user's own calls, each with its price per week and a remedy.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::drift::{Drift, drift};
use super::findings::{self, Finding};
use super::groups::{Grouping, Row, report};
use super::what_ifs::{self, SUGGESTED_CEILING};
use crate::agents::LEAST_CEILING;
use crate::attribution::Source;
use crate::budget::Period;
use crate::ledger::{Filter, LargeCall, Ledger, MissTotal, SourceRow, UnattendedSpend};
use crate::money::Money;
use crate::pricing::PriceTable;
use crate::settings::Config;
use crate::time::{self, DAY, Millis};

const WEEK: Millis = 7 * DAY;
/// How far back advice looks, unless it is told.
const USUAL_SPAN: Millis = 4 * WEEK;

#[derive(Serialize)]
pub struct Advice {
    pub since_ms: Millis,
    /// The end of the last call's day, or of the span if that is sooner.
    pub until_ms: Millis,
    /// Dearest first.
    pub findings: Vec<WeeklyFinding>,
    pub drift: Vec<Drift>,
}

#[derive(Serialize)]
pub struct WeeklyFinding {
    pub project: String,
    pub kind: &'static str,
    pub usd_per_week: Money,
    /// The summary and the items as one sentence.
    pub finding: String,
    pub summary: String,
    pub items: Vec<String>,
    pub remedy: &'static str,
}

/// What the ledger has of one project.
#[derive(Default)]
struct Evidence {
    sessions: Vec<Row>,
    /// The bill to two levels, and of three sources to all three.
    names: Vec<SourceRow>,
    results: Vec<SourceRow>,
    arguments: Vec<SourceRow>,
    definitions: Vec<SourceRow>,
    misses: Vec<MissTotal>,
    unattended: Vec<UnattendedSpend>,
    large_calls: Vec<LargeCall>,
}

/// The four weeks up to the last call that the filter lets through, which may be long ago.
pub fn usual_advice_span(ledger: &Ledger, filter: &Filter, now: Millis) -> Result<Filter> {
    let last = ledger.last_activity(filter)?.unwrap_or(now).min(now);
    Ok(filter.between(last - USUAL_SPAN, Millis::MAX))
}

/// Each project is judged by its own calls, since tools, instructions and habits differ between them.
pub fn advise(ledger: &Ledger, filter: &Filter, now: Millis, config: &Config) -> Result<Advice> {
    let zone = &config.zone;
    let since = time::start_of_day(filter.since, zone).max(0);
    let until = if filter.has_end() {
        Period::Day.window(filter.until - 1, zone).range().end
    } else {
        filter.until
    };
    let whole_days = Filter { since, until, ..filter.clone() };
    let sessions = report(ledger, Grouping::Session, &whole_days, zone)?;
    let last = ledger.last_activity(&whole_days)?.unwrap_or(now).min(now);
    let weeks = weeks_of_data(&sessions, since, last);
    let drift = drift(&sessions);
    let ceiling = config
        .settings
        .compaction
        .ceiling_tokens
        .map_or(SUGGESTED_CEILING, |own| own.max(LEAST_CEILING));

    let mut findings = Vec::new();
    for (project, evidence) in gather(ledger, &whole_days, sessions, ceiling)? {
        let found = find_all(&evidence, ceiling, &config.prices);
        findings.extend(found.into_iter().map(|finding| per_week(&project, finding, weeks)));
    }
    findings.retain(|finding| finding.usd_per_week > Money::ZERO);
    findings.sort_by_key(|finding| -finding.usd_per_week);
    let until_ms = Period::Day.window(last, zone).range().end.min(until);
    Ok(Advice { since_ms: since, until_ms, findings, drift })
}

fn gather(
    ledger: &Ledger,
    filter: &Filter,
    sessions: Vec<Row>,
    ceiling: u64,
) -> Result<BTreeMap<String, Evidence>> {
    let mut projects: BTreeMap<String, Evidence> = BTreeMap::new();
    let mut project_of = HashMap::new();
    for row in sessions {
        let Some(session) = &row.session else { continue };
        project_of.insert(session.id, session.project.clone());
        projects.entry(session.project.clone()).or_default().sessions.push(row);
    }
    let mut add_sources =
        |source: Option<Source>, list: fn(&mut Evidence) -> &mut Vec<SourceRow>| {
            let within = Vec::from_iter(source.map(|source| source.name().to_owned()));
            for row in
                ledger.sources_by_project(filter, &within, SourceRow::BY_NAME + within.len())?
            {
                list(projects.entry(row.project.clone()).or_default()).push(row);
            }
            anyhow::Ok(())
        };
    add_sources(None, |evidence| &mut evidence.names)?;
    add_sources(Some(Source::ToolResults), |evidence| &mut evidence.results)?;
    add_sources(Some(Source::ToolArguments), |evidence| &mut evidence.arguments)?;
    add_sources(Some(Source::ToolDefinitions), |evidence| &mut evidence.definitions)?;
    for (project, miss) in ledger.misses_by_project(filter)? {
        projects.entry(project).or_default().misses.push(miss);
    }
    let project = |session: i64| project_of.get(&session).cloned().unwrap_or_default();
    for spend in ledger.unattended_spend(filter)? {
        projects.entry(project(spend.session)).or_default().unattended.push(spend);
    }
    for call in ledger.large_login_calls(filter, ceiling)? {
        projects.entry(project(call.session)).or_default().large_calls.push(call);
    }
    Ok(projects)
}

fn find_all(evidence: &Evidence, ceiling: u64, prices: &PriceTable) -> Vec<Finding> {
    let Evidence { names, results, arguments, .. } = evidence;
    let mut found = findings::unused_servers(names, arguments);
    found.push(findings::unused_tools(&evidence.definitions, arguments));
    found.extend(findings::long_instructions(names));
    found.extend(findings::noisy_commands(results));
    found.push(findings::polling(names));
    found.extend(evidence.misses.iter().filter_map(findings::costly_miss));
    found.extend(findings::repeated_reads(results));
    found.extend(findings::whole_file_rewrites(arguments));
    found.extend(findings::sessions_across_topics(&evidence.sessions));
    found.push(what_ifs::flex(&evidence.unattended, prices));
    found.push(what_ifs::agents_compaction(&evidence.large_calls, ceiling, prices));
    found
}

/// Less than a week of data is not stretched to one.
fn weeks_of_data(sessions: &[Row], since: Millis, end: Millis) -> f64 {
    let starts = sessions.iter().filter_map(|row| Some(row.session.as_ref()?.started));
    let first = starts.min().unwrap_or(end).max(since);
    ((end - first) as f64 / WEEK as f64).max(1.0)
}

fn per_week(
    project: &str,
    Finding { kind, cost, text, items, remedy }: Finding,
    weeks: f64,
) -> WeeklyFinding {
    WeeklyFinding {
        project: project.to_owned(),
        kind,
        usd_per_week: cost.times(1.0 / weeks),
        finding: if items.is_empty() {
            text.clone()
        } else {
            format!("{text}: {}.", items.join(", "))
        },
        summary: text,
        items,
        remedy,
    }
}
