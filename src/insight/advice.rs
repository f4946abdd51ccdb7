//! Findings from the user's own calls, each with its price per week and a remedy.

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::drift::{Drift, drift};
use super::{Grouping, Row, report};
use crate::ledger::{Filter, Ledger, MissTotal, SourceRow};
use crate::money::Money;
use crate::text::{counted, grouped};
use crate::time::{self, DAY, Millis};
use crate::transcript::ToolClass;

/// An instruction file may have this many tokens, and a command's output this many on average.
const LEAN_INSTRUCTIONS: u64 = 2000;
const LEAN_OUTPUT: u64 = 1000;
/// A tool counts as unused once this many calls have carried it.
const FAIR_TRIAL: u64 = 5;
const MAX_OF_A_KIND: usize = 5;

#[derive(Serialize)]
pub struct Advice {
    pub since_ms: Millis,
    /// Dearest first.
    pub findings: Vec<Finding>,
    pub drift: Vec<Drift>,
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub usd_per_week: Money,
    pub finding: String,
    pub remedy: &'static str,
}

fn finding(kind: &'static str, cost: Money, finding: String, remedy: &'static str) -> Finding {
    Finding { kind, usd_per_week: cost, finding, remedy }
}

pub fn advise(ledger: &Ledger, filter: &Filter, now: Millis, zone: &TimeZone) -> Result<Advice> {
    let filter = &Filter { since: time::start_of_day(filter.since, zone), ..filter.clone() };
    let (names, sessions) =
        (ledger.sources(filter, &[], 2)?, report(ledger, Grouping::Session, filter, zone)?);
    let leaves = |source: &str| ledger.sources(filter, &[source.to_owned()], 3);
    let (results, arguments) = (leaves("tool_results")?, leaves("tool_arguments")?);
    let mut findings = unused_tools(&names, &leaves("tool_definitions")?, &arguments);
    findings.extend(long_instructions(&names));
    findings.extend(noisy_commands(&results));
    findings.extend(ledger.misses(filter)?.iter().filter_map(costly_miss));
    findings.extend(avoidable(&results, "repeated_reads", "Files were read again unchanged", "Ask the agent, in its instruction file, not to read again what it has just read, and to read ranges of large files."));
    findings.extend(avoidable(
        &arguments,
        "whole_file_rewrites",
        "Files that the agent had read were written again whole",
        "Ask the agent to change existing files by anchored edits: output tokens are the dearest.",
    ));
    findings.extend(topics(&sessions));

    // Less than a week of data is not stretched to one.
    let first = sessions
        .iter()
        .filter_map(|row| Some(row.session.as_ref()?.started))
        .min()
        .unwrap_or(now)
        .max(filter.since);
    let weeks = ((now - first) as f64 / (7 * DAY) as f64).max(1.0);
    findings
        .iter_mut()
        .for_each(|finding| finding.usd_per_week = finding.usd_per_week.times(1.0 / weeks));
    findings.retain(|finding| finding.usd_per_week > Money::ZERO);
    findings.sort_by_key(|finding| -finding.usd_per_week);
    Ok(Advice { since_ms: filter.since, findings, drift: drift(&sessions) })
}

/// The first few names, and how many more there are.
fn some_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.collect();
    match names.split_at_checked(4) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// A file with its folder.
fn short_path(path: &str) -> &str {
    path.rmatch_indices('/')
        .nth(1)
        .filter(|_| path.len() > 30)
        .map_or(path, |(at, _)| &path[at + 1..])
}

fn cost_of(rows: &[&SourceRow]) -> Money {
    rows.iter().map(|row| row.cost_usd).sum()
}

fn unused_tools(
    names: &[SourceRow],
    definitions: &[SourceRow],
    calls: &[SourceRow],
) -> Vec<Finding> {
    let tried = |row: &&SourceRow| row.path[0] == "tool_definitions" && row.requests >= FAIR_TRIAL;
    let is_called = |row: &SourceRow| calls.iter().any(|call| call.path[1] == row.path[1]);
    let is_server = |row: &SourceRow| row.path[1].starts_with("mcp:");
    let servers = names.iter().filter(tried).filter(|row| is_server(row) && !is_called(row)).map(|server| {
        let text = format!("The MCP server {} was sent on {} and never called.", &server.key[4..], counted(server.requests, "call"));
        finding("unused_mcp_server", server.cost_usd, text, "Remove it from the agent's settings, or enable it only in the projects that need it.")
    });
    let is_unused = |row: &&SourceRow| match is_server(row) {
        true => {
            is_called(row)
                && !row.key.is_empty()
                && !calls.iter().any(|call| call.path[1..] == row.path[1..])
        }
        false => !is_called(row),
    };
    let tools: Vec<&SourceRow> = definitions.iter().filter(tried).filter(is_unused).collect();
    let listed = some_of(
        tools.iter().map(|row| if row.key.is_empty() { row.path[1].as_str() } else { &row.key }),
    );
    let text = format!("Tools that were sent and never called: {listed}.");
    servers
        .chain([finding(
            "unused_tools",
            cost_of(&tools),
            text,
            "Turn off those that you do not need, as with Claude Code's --disallowedTools.",
        )])
        .collect()
}

/// The average size of a label's items, and the cost of what lies beyond `lean`.
fn excess(row: &SourceRow, lean: u64) -> Option<(String, Money)> {
    let size = row.item_tokens.checked_div(row.items).filter(|size| *size > lean)?;
    Some((grouped(size), row.cost_usd.times(1.0 - lean as f64 / size as f64)))
}

fn long_instructions(names: &[SourceRow]) -> impl Iterator<Item = Finding> {
    let long = |file: &SourceRow| {
        let (size, cost) = excess(file, LEAN_INSTRUCTIONS)?;
        let text = format!(
            "{} has {size} tokens and was sent on {}. The price is for all beyond {}.",
            file.key,
            counted(file.requests, "call"),
            grouped(LEAN_INSTRUCTIONS)
        );
        Some(finding(
            "oversized_instructions",
            cost,
            text,
            "Keep what every task needs, and move the rest to files that it links to.",
        ))
    };
    names
        .iter()
        .filter(|row| row.path[0] == "instruction_files")
        .filter_map(long)
        .take(MAX_OF_A_KIND)
}

fn noisy_commands(results: &[SourceRow]) -> impl Iterator<Item = Finding> {
    let is_command = |row: &&SourceRow| {
        matches!(ToolClass::of(&row.path[1]), ToolClass::Shell | ToolClass::Script)
            && !row.key.is_empty()
            && !row.key.contains(['/', '.'])
    };
    let noisy = |command: &SourceRow| {
        let (size, cost) = excess(command, LEAN_OUTPUT)?;
        let text = format!(
            "`{}` printed {size} tokens on average, over {}. The price is for all beyond {} a run.",
            command.key,
            counted(command.items, "run"),
            grouped(LEAN_OUTPUT)
        );
        Some(finding(
            "noisy_command",
            cost,
            text,
            "Name a quieter or narrower form of it in your instruction file.",
        ))
    };
    results.iter().filter(is_command).filter_map(noisy).take(MAX_OF_A_KIND)
}

fn costly_miss(miss: &MissTotal) -> Option<Finding> {
    let (kind, remedy) = match miss.cause.as_str() {
        "system_changed" => (
            "changing_prefix",
            "Keep times, counters and other changing text out of the system prompt, and edit instruction files between sessions.",
        ),
        "tools_changed" => (
            "changing_prefix",
            "Connect MCP servers before a session starts, and fix any that drop out during one.",
        ),
        "model_changed" | "setting_changed" => (
            "switched_mid_session",
            "Choose the model and its effort at the start of a session, or start a new one to switch.",
        ),
        "expired" => {
            ("expired_cache", "After a long break, start a new session if the task allows it.")
        }
        "no_markers" => {
            ("no_caching", "Run Bursar in lossless or full mode, which adds cache markers.")
        }
        _ => return None,
    };
    Some(finding(
        kind,
        miss.cost_usd?,
        format!("{} where {}.", counted(miss.misses, "cache miss"), miss.description),
        remedy,
    ))
}

fn avoidable(
    rows: &[SourceRow],
    kind: &'static str,
    what: &str,
    remedy: &'static str,
) -> Option<Finding> {
    let mut wasteful: Vec<&SourceRow> =
        rows.iter().filter(|row| row.avoidable_usd > Money::ZERO).collect();
    wasteful.sort_by_key(|row| -row.avoidable_usd);
    let cost = wasteful.iter().map(|row| row.avoidable_usd).reduce(std::ops::Add::add)?;
    Some(finding(
        kind,
        cost,
        format!("{what}: {}.", some_of(wasteful.iter().map(|row| short_path(&row.key)))),
        remedy,
    ))
}

fn topics(sessions: &[Row]) -> Option<Finding> {
    let ran_on: Vec<&Row> = sessions.iter().filter(|row| row.totals.stale > Money::ZERO).collect();
    let dearest = ran_on.iter().max_by_key(|row| row.totals.stale)?;
    let text = format!(
        "{} went on to other files and kept carrying the earlier work, most of all {}.",
        counted(ran_on.len() as u64, "session"),
        dearest.key
    );
    Some(finding(
        "sessions_across_topics",
        ran_on.iter().map(|row| row.totals.stale).sum(),
        text,
        "Start a new session, or use /clear, when you change the subject.",
    ))
}
