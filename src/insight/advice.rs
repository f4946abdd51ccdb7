//! Findings from the user's own calls, each with its price per week and a remedy.

use anyhow::Result;
use serde::Serialize;

use super::drift::{Drift, drift};
use super::findings::{self, Finding};
use super::groups::{Grouping, Row, report};
use super::what_ifs::{self, SUGGESTED_CEILING};
use crate::agents::LEAST_CEILING;
use crate::attribution::Source;
use crate::ledger::{Filter, Ledger, SourceRow};
use crate::money::Money;
use crate::settings::Config;
use crate::time::{self, DAY, Millis};

const WEEK: Millis = 7 * DAY;

#[derive(Serialize)]
pub struct Advice {
    pub since_ms: Millis,
    /// Dearest first.
    pub findings: Vec<WeeklyFinding>,
    pub drift: Vec<Drift>,
}

#[derive(Serialize)]
pub struct WeeklyFinding {
    pub kind: &'static str,
    pub usd_per_week: Money,
    pub finding: String,
    pub remedy: &'static str,
}

pub fn advise(ledger: &Ledger, filter: &Filter, now: Millis, config: &Config) -> Result<Advice> {
    let zone = &config.zone;
    let filter = Filter { since: time::start_of_day(filter.since, zone), ..filter.clone() };
    let sessions = report(ledger, Grouping::Session, &filter, zone)?;
    let weeks = weeks_of_data(&sessions, filter.since, now);
    let mut findings: Vec<WeeklyFinding> = find_all(ledger, &filter, &sessions)?
        .into_iter()
        .chain(price_settings(ledger, &filter, config)?)
        .map(|finding| per_week(finding, weeks))
        .filter(|finding| finding.usd_per_week > Money::ZERO)
        .collect();
    findings.sort_by_key(|finding| -finding.usd_per_week);
    Ok(Advice { since_ms: filter.since, findings, drift: drift(&sessions) })
}

fn find_all(ledger: &Ledger, filter: &Filter, sessions: &[Row]) -> Result<Vec<Finding>> {
    let names = ledger.sources(filter, &[], SourceRow::BY_NAME)?;
    let subjects =
        |source: Source| ledger.sources(filter, &[source.name().to_owned()], SourceRow::BY_SUBJECT);
    let results = subjects(Source::ToolResults)?;
    let arguments = subjects(Source::ToolArguments)?;
    let definitions = subjects(Source::ToolDefinitions)?;

    let mut found = findings::unused_servers(&names, &arguments);
    found.push(findings::unused_tools(&definitions, &arguments));
    found.extend(findings::long_instructions(&names));
    found.extend(findings::noisy_commands(&results));
    found.push(findings::polling(&names));
    found.extend(ledger.misses(filter)?.iter().filter_map(findings::costly_miss));
    found.extend(findings::repeated_reads(&results));
    found.extend(findings::whole_file_rewrites(&arguments));
    found.extend(findings::sessions_across_topics(sessions));
    Ok(found)
}

fn price_settings(ledger: &Ledger, filter: &Filter, config: &Config) -> Result<[Finding; 2]> {
    let ceiling = config
        .settings
        .compaction
        .ceiling_tokens
        .map_or(SUGGESTED_CEILING, |own| own.max(LEAST_CEILING));
    let large_calls = ledger.large_login_calls(filter, ceiling)?;
    Ok([
        what_ifs::flex(&ledger.unattended_spend(filter)?, &config.prices),
        what_ifs::agents_compaction(&large_calls, ceiling, &config.prices),
    ])
}

/// Less than a week of data is not stretched to one.
fn weeks_of_data(sessions: &[Row], since: Millis, now: Millis) -> f64 {
    let starts = sessions.iter().filter_map(|row| Some(row.session.as_ref()?.started));
    let first = starts.min().unwrap_or(now).max(since);
    ((now - first) as f64 / WEEK as f64).max(1.0)
}

fn per_week(Finding { kind, cost, text, remedy }: Finding, weeks: f64) -> WeeklyFinding {
    WeeklyFinding { kind, usd_per_week: cost.times(1.0 / weeks), finding: text, remedy }
}
