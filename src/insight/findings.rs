//! The kinds of waste that advice looks for.

use std::collections::HashSet;

use super::groups::Row;
use crate::attribution::{MCP_PREFIX, Source};
use crate::ledger::{MissTotal, SourceRow};
use crate::money::Money;
use crate::text::{counted, grouped};
use crate::transcript::ToolClass;

/// An instruction file may have this many tokens, and a command's output this many on average.
const LEAN_INSTRUCTIONS: u64 = 2000;
const LEAN_OUTPUT: u64 = 1000;
/// A tool counts as unused once this many calls have carried it.
const FAIR_TRIAL: u64 = 5;
const MAX_WHOLE_PATH_BYTES: usize = 30;

pub struct Finding {
    pub kind: &'static str,
    /// Over all the time that was looked at.
    pub cost: Money,
    pub text: String,
    /// The tools or files that the text leads up to, dearest first.
    pub items: Vec<String>,
    pub remedy: &'static str,
}

/// `calls` are the rows of tool arguments.
pub fn unused_servers(names: &[SourceRow], calls: &[SourceRow]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for row in names.iter().filter(|row| had_fair_trial(row)) {
        let Some(server) = row.name().strip_prefix(MCP_PREFIX) else { continue };
        if is_called(row, calls) {
            continue;
        }
        let sent = counted(row.requests, "call");
        findings.push(Finding {
            kind: "unused_mcp_server",
            cost: row.cost_usd,
            text: format!("The MCP server {server} was sent on {sent} and never called."),
            items: Vec::new(),
            remedy: "Remove it from the agent's settings, or enable it only in the projects that need it.",
        });
    }
    findings
}

pub fn unused_tools(definitions: &[SourceRow], calls: &[SourceRow]) -> Finding {
    let tools: Vec<&SourceRow> = definitions
        .iter()
        .filter(|row| had_fair_trial(row) && is_unused_tool(row, calls))
        .collect();
    let names = tools.iter().map(|row| if row.key.is_empty() { row.name() } else { &row.key });
    Finding {
        kind: "unused_tools",
        cost: tools.iter().map(|row| row.cost_usd).sum(),
        text: "Tools that were sent and never called".into(),
        items: names.map(str::to_owned).collect(),
        remedy: "Turn off those that you do not need, as with Claude Code's --disallowedTools.",
    }
}

fn had_fair_trial(row: &SourceRow) -> bool {
    row.is_from(Source::ToolDefinitions) && row.requests >= FAIR_TRIAL
}

/// For an MCP server or one of its tools, whether any tool of that server was called.
fn is_called(definition: &SourceRow, calls: &[SourceRow]) -> bool {
    calls.iter().any(|call| call.name() == definition.name())
}

fn is_unused_tool(definition: &SourceRow, calls: &[SourceRow]) -> bool {
    if !definition.name().starts_with(MCP_PREFIX) {
        return !is_called(definition, calls);
    }
    // A server that was never called has a finding of its own.
    if !is_called(definition, calls) || definition.key.is_empty() {
        return false;
    }
    !calls.iter().any(|call| call.name() == definition.name() && call.key == definition.key)
}

struct Excess {
    average_tokens: u64,
    /// Of what lies beyond a lean size.
    cost: Money,
}

/// `None` if the label's items are lean on average.
fn excess(row: &SourceRow, lean_tokens: u64) -> Option<Excess> {
    let average_tokens = row.item_tokens.checked_div(row.items)?;
    if average_tokens <= lean_tokens {
        return None;
    }
    let cost = row.cost_usd.times(1.0 - lean_tokens as f64 / average_tokens as f64);
    Some(Excess { average_tokens, cost })
}

pub fn long_instructions(names: &[SourceRow]) -> impl Iterator<Item = Finding> {
    let files = names.iter().filter(|row| row.is_from(Source::InstructionFiles));
    files.filter_map(long_instruction_file)
}

fn long_instruction_file(file: &SourceRow) -> Option<Finding> {
    let excess = excess(file, LEAN_INSTRUCTIONS)?;
    Some(Finding {
        kind: "oversized_instructions",
        cost: excess.cost,
        text: format!(
            "{} has {} tokens and was sent on {}. The price is for all beyond {}.",
            file.key,
            grouped(excess.average_tokens),
            counted(file.requests, "call"),
            grouped(LEAN_INSTRUCTIONS)
        ),
        items: Vec::new(),
        remedy: "Keep what every task needs, and move the rest to files that it links to.",
    })
}

/// A command is one finding, whichever tool has run it.
pub fn noisy_commands(results: &[SourceRow]) -> impl Iterator<Item = Finding> {
    let commands = results.iter().filter(|row| is_command(row));
    let by_name = commands.map(|row| SourceRow { path: vec![row.key.clone()], ..row.clone() });
    SourceRow::folded(&Vec::from_iter(by_name), 1).into_iter().filter_map(|row| noisy_command(&row))
}

fn is_command(result: &SourceRow) -> bool {
    let is_from_shell =
        matches!(ToolClass::of(result.name()), ToolClass::Shell | ToolClass::Script);
    let names_a_program = !result.key.is_empty() && !result.key.contains(['/', '.']);
    is_from_shell && names_a_program
}

fn noisy_command(command: &SourceRow) -> Option<Finding> {
    let excess = excess(command, LEAN_OUTPUT)?;
    Some(Finding {
        kind: "noisy_command",
        cost: excess.cost,
        text: format!(
            "`{}` printed {} tokens on average, over {}. The price is for all beyond {} a run.",
            command.key,
            grouped(excess.average_tokens),
            counted(command.items, "run"),
            grouped(LEAN_OUTPUT)
        ),
        items: Vec::new(),
        remedy: "Name a quieter or narrower form of it in your instruction file.",
    })
}

pub fn polling(names: &[SourceRow]) -> Finding {
    let polls = || names.iter().filter(|row| row.is_from(Source::Polling));
    let calls = counted(polls().map(|row| row.requests).sum(), "call");
    Finding {
        kind: "polling",
        cost: polls().map(|row| row.cost_usd).sum(),
        text: format!("{calls} read the whole conversation only to check on a running command."),
        items: Vec::new(),
        remedy: "For Codex, set default_exec_yield_time_ms = 300000 under [features.code_mode] in its config.toml, and put in AGENTS.md: \"Wait for a long command with yield_time_ms 300000, and do not poll it.\" Ask other agents to run such commands in the foreground, with a long timeout.",
    }
}

pub fn costly_miss(miss: &MissTotal) -> Option<Finding> {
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
        "no_markers" => (
            "no_caching",
            "Run Bursar in lossless or full mode, which adds cache markers, unless `bursar report` says that they were stopped for losing money.",
        ),
        _ => return None,
    };
    let cost = miss.cost_usd?;
    let text = format!("{} where {}.", counted(miss.misses, "cache miss"), miss.description);
    Some(Finding { kind, cost, text, items: Vec::new(), remedy })
}

pub fn repeated_reads(results: &[SourceRow]) -> Option<Finding> {
    let Avoidable { cost, files } = avoidable(results)?;
    Some(Finding {
        kind: "repeated_reads",
        cost,
        text: "Files were read again unchanged".into(),
        items: files,
        remedy: "Ask the agent, in its instruction file, not to read again what it has just read, and to read ranges of large files.",
    })
}

pub fn whole_file_rewrites(arguments: &[SourceRow]) -> Option<Finding> {
    let Avoidable { cost, files } = avoidable(arguments)?;
    Some(Finding {
        kind: "whole_file_rewrites",
        cost,
        text: "Files that the agent had read were written again whole".into(),
        items: files,
        remedy: "Ask the agent to change existing files by anchored edits: output tokens are the dearest.",
    })
}

struct Avoidable {
    cost: Money,
    /// Dearest first.
    files: Vec<String>,
}

fn avoidable(rows: &[SourceRow]) -> Option<Avoidable> {
    let mut wasteful: Vec<&SourceRow> =
        rows.iter().filter(|row| row.avoidable_usd > Money::ZERO).collect();
    if wasteful.is_empty() {
        return None;
    }
    wasteful.sort_by_key(|row| -row.avoidable_usd);
    let mut seen = HashSet::new();
    let files = wasteful
        .iter()
        .map(|row| row.key.as_str())
        .filter(|file| !file.is_empty() && seen.insert(*file));
    Some(Avoidable {
        cost: wasteful.iter().map(|row| row.avoidable_usd).sum(),
        files: files.map(|file| short_path(file).to_owned()).collect(),
    })
}

pub fn sessions_across_topics(sessions: &[Row]) -> Option<Finding> {
    let ran_on: Vec<&Row> = sessions.iter().filter(|row| row.totals.stale > Money::ZERO).collect();
    let dearest = ran_on.iter().max_by_key(|row| row.totals.stale)?;
    Some(Finding {
        kind: "sessions_across_topics",
        cost: ran_on.iter().map(|row| row.totals.stale).sum(),
        text: format!(
            "{} went on to other files and kept carrying the earlier work, most of all {}.",
            counted(ran_on.len() as u64, "session"),
            dearest.key
        ),
        items: Vec::new(),
        remedy: "Start a new session, or use /clear, when you change the subject.",
    })
}

/// Cuts a long path down to the file and its folder.
fn short_path(path: &str) -> &str {
    if path.len() <= MAX_WHOLE_PATH_BYTES {
        return path;
    }
    match path.rmatch_indices('/').nth(1) {
        Some((slash, _)) => &path[slash + 1..],
        None => path,
    }
}
