//! `bursar import`

use std::path::PathBuf;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::books::Books;
use super::output::{self, Table, line, note, paragraph};
use super::progress::Progress;
use super::reported::Reported;
use crate::home::Home;
use crate::import::{self, Summary};
use crate::logs::{self, Found};
use crate::money::Money;
use crate::text::{counted, grouped};
use crate::time::{self, Millis};

const MAX_NAMED_LOGS: usize = 5;

/// Read the logs of Claude Code, Codex, opencode and Gemini CLI into the bill
#[derive(clap::Args)]
#[command(
    after_help = "Each call counts once, however often you import it.\n\nExamples:\n  bursar import\n  bursar import /mnt/laptop/.claude/projects"
)]
pub struct Args {
    /// Logs, or folders of them; by default where the agents keep theirs
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let Found { logs, places, unreadable } = logs::find(&args.paths)?;
    let mut progress = Progress::new("reading logs");
    let imported = import::import(logs, home, &books.ledger, &books.config, |read, all| {
        progress.show(read, all)
    });
    progress.end();
    let mut summary = imported?;
    for (path, reason) in unreadable {
        summary.add_unreadable(&path, reason, false);
    }
    print_faults(&summary);
    if args.json {
        output::json(&summary)?;
    } else if summary.logs == 0 {
        print_places(&places);
    } else {
        print_summary(&summary, &books.config.zone);
    }
    let has_failed = summary.unreadable_logs.iter().any(|log| log.is_named);
    if has_failed { Err(Reported { status: 1 }.into()) } else { Ok(()) }
}

fn print_places(places: &[PathBuf]) {
    line("Found no log of Claude Code, Codex, opencode or Gemini CLI in:");
    for place in places {
        line(&format!("  {}", place.display()));
    }
    line("If they are elsewhere, give their folder: bursar import PATH");
}

fn print_faults(summary: &Summary) {
    for log in &summary.unreadable_logs {
        note(&format!("left out {}: {}", log.path, log.reason));
    }
    for log in summary.damaged_logs.iter().take(MAX_NAMED_LOGS) {
        let first =
            log.first_line.map(|number| format!(", from line {number}")).unwrap_or_default();
        note(&format!("{}: skipped {}{first}", log.path, counted(log.lines, "damaged line")));
    }
}

fn print_summary(summary: &Summary, zone: &TimeZone) {
    if !summary.agents.is_empty() {
        print_table(summary, zone);
        line("");
    }
    let unchanged = grouped((summary.logs - summary.logs_read) as u64);
    line(&format!(
        "Imported {} from {}; {unchanged} had not changed.",
        counted(summary.new_calls, "new call"),
        counted(summary.logs as u64, "log")
    ));
    let passed_over = [
        (summary.known_calls, "In the ledger already, from a copy or an earlier import"),
        (summary.proxied_calls, "In the ledger already, as they went through Bursar"),
        (
            summary.calls_under_way,
            "Left for the next import, as they may be going through Bursar now",
        ),
    ];
    for (calls, why) in passed_over.into_iter().filter(|(calls, _)| *calls > 0) {
        line(&format!("{why}: {}.", counted(calls, "call")));
    }
    if summary.damaged_lines > 0 {
        let logs = counted(summary.damaged_logs.len() as u64, "log");
        line(&format!("Skipped {} in {logs}.", counted(summary.damaged_lines, "damaged line")));
    }
    if !summary.unpriced_models.is_empty() {
        let models =
            Vec::from_iter(summary.unpriced_models.iter().map(|model| output::model(model)));
        line(&format!(
            "+ Unpriced, and not in the cost: {}. See `bursar prices --help`.",
            models.join(", ")
        ));
    }
    if summary.new_calls > 0 {
        paragraph(
            "Costs are at API prices. Next: bursar report --by month, bursar report --by source, bursar advise",
        );
    }
}

fn print_table(summary: &Summary, zone: &TimeZone) {
    let mut table = Table::new(&["agent", "from", "to"], &["sessions", "new calls", "cost"]);
    let date = |at: Option<Millis>| at.map(|at| time::to_date(at, zone)).unwrap_or_default();
    for (agent, total) in &summary.agents {
        let cost = match total.unpriced_calls {
            0 => total.cost_usd.to_string(),
            _ if total.cost_usd == Money::ZERO => output::cost(None),
            _ => format!("{}+", total.cost_usd),
        };
        let sessions = grouped(total.sessions.len() as u64);
        table.row([
            agent.to_string(),
            date(total.first_ms),
            date(total.last_ms),
            sessions,
            grouped(total.calls),
            cost,
        ]);
    }
    table.print();
}
