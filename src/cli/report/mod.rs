//! `bursar report`

mod csv;
pub mod footer;
mod sources;

use anyhow::Result;
use serde_json::json;

use super::books::Books;
use super::output::{self, Table};
use super::selection::Selection;
use crate::home::Home;
use crate::insight::{self, Grouping, Row};
use crate::ledger::Totals;
use crate::text::grouped;
use crate::time;

/// A table shows this many sessions. JSON and CSV hold all.
const MAX_SESSIONS_SHOWN: usize = 40;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum By {
    Project,
    Session,
    Model,
    Day,
    Source,
}

/// Show the bill
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar report --by day --since 7d\n  bursar report --by source --session 3f9a\n  bursar report --source tool_results/Bash"
)]
pub struct Args {
    /// What each row stands for
    #[arg(long, default_value = "project")]
    by: By,
    #[command(flatten)]
    selection: Selection,
    /// Look inside one source, as in tool_results or tool_results/Bash; implies --by source
    #[arg(long, value_name = "SOURCE[/NAME]")]
    source: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let (filter, zone) = (args.selection.filter(&books)?, &books.config.zone);
    let (grouping, heading) = match args.by {
        _ if args.source.is_some() => return sources::run(&args, &books, filter),
        By::Source => return sources::run(&args, &books, filter),
        By::Project => (Grouping::Project, "project"),
        By::Session => (Grouping::Session, "session"),
        By::Model => (Grouping::Model, "model"),
        By::Day => (Grouping::Day, "day"),
    };
    let (mut groups, mut experiment) =
        (insight::Groups::new(grouping, zone), insight::Groups::new(Grouping::Session, zone));
    books.ledger.each_slice(&filter, |slice| {
        groups.add(slice);
        slice.session.held_out.inspect(|_| _ = experiment.add(slice));
    })?;
    let rows = groups.finish();
    if args.csv {
        return csv::rows(&rows);
    }
    let (total, holdout) = (insight::total(&rows), insight::holdout(&experiment.finish()));
    let (misses, levers_off) =
        (books.ledger.misses(&filter)?, books.ledger.levers_off(time::now())?);
    if args.json {
        #[derive(serde::Serialize)]
        struct Report<'a> {
            total: Totals,
            rows: &'a [Row],
            #[serde(flatten)]
            more: serde_json::Value,
        }
        return output::json(&Report {
            total,
            rows: &rows,
            more: json!({"misses": misses, "holdout": holdout, "levers_off": levers_off}),
        });
    }
    if rows.is_empty() {
        footer::nothing_yet(&filter);
        return Ok(());
    }
    table(&rows, &total, heading, &books).print();
    if grouping == Grouping::Session && rows.len() > MAX_SESSIONS_SHOWN {
        output::line(&format!(
            "The total covers all {} sessions; --csv lists them.",
            grouped(rows.len() as u64)
        ));
    }
    footer::caveats(&total);
    footer::savings(&total);
    let whole_days =
        crate::ledger::Filter { since: time::start_of_day(filter.since, zone), ..filter };
    footer::retrieval(&books.ledger.sources(&whole_days, &["retrieved_code".into()], 2)?);
    footer::misses(&misses);
    holdout.inspect(footer::holdout);
    footer::levers_off(&levers_off);
    Ok(())
}

fn table(rows: &[Row], total: &Totals, heading: &str, books: &Books) -> Table {
    let by_session = heading == "session";
    let texts: &[&str] =
        if by_session { &["session", "project", "agent", "last call"] } else { &[heading] };
    let mut table = Table::new(
        texts.len(),
        &[texts, &["calls", "input", "cache read", "cache write", "output", "cost", "net saved"]]
            .concat(),
    );
    let mut add = |mut cells: Vec<String>, totals: &Totals| {
        cells.resize(texts.len(), String::new());
        let counts =
            [totals.requests, totals.input, totals.cache_read, totals.cache_write, totals.output]
                .map(grouped);
        let saved = totals.known_cost().map_or("-".into(), |_| totals.saved.net().to_string());
        table.row(cells.into_iter().chain(counts).chain([footer::marked_cost(totals), saved]));
    };
    for row in rows.iter().take(if by_session { MAX_SESSIONS_SHOWN } else { usize::MAX }) {
        let mut cells = vec![output::project(&row.key).to_owned()];
        if let Some(session) = &row.session {
            cells.extend([
                output::project(&session.project).to_owned(),
                session.agent.clone(),
                time::to_minute(session.ended, &books.config.zone),
            ]);
        }
        add(cells, &row.totals);
        row.subagents.iter().for_each(|part| {
            add(
                vec![format!("  of which sub-agent {}", crate::text::clip(&part.key, 17))],
                &part.totals,
            )
        });
    }
    add(vec!["Total".into()], total);
    table
}
