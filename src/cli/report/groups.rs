//! `bursar report` by anything but source

use anyhow::Result;
use jiff::tz::TimeZone;

use super::format::Format;
use super::{csv, footer};
use crate::attribution::Source;
use crate::cli::books::Books;
use crate::cli::output::{self, Table};
use crate::insight::{self, Grouping, Groups, Holdout, Interval, Row};
use crate::ledger::{Filter, LeverOff, MissTotal, RefusalTotal, Session, SourceRow, Totals};
use crate::text::{clip, grouped};
use crate::time;

/// A table shows this many sessions. JSON and CSV hold all.
pub(super) const MAX_SESSIONS_SHOWN: usize = 40;
const MAX_SUBAGENT_CHARS: usize = 17;
pub(super) const NUMBER_HEADINGS: [&str; 7] =
    ["calls", "input", "cache read", "cache write", "output", "cost", "net saved"];

#[derive(serde::Serialize)]
struct Report {
    total: Totals,
    rows: Vec<Row>,
    misses: Vec<MissTotal>,
    holdout: Option<Holdout>,
    levers_off: Vec<LeverOff>,
    refusals: Vec<RefusalTotal>,
}

pub fn run(books: &Books, filter: &Filter, grouping: Grouping, format: Format) -> Result<()> {
    let zone = &books.config.zone;
    let mut total = Totals::default();
    let mut groups = Groups::new(grouping, &books.ledger, zone)?;
    let mut holdout_sessions = Groups::new(Grouping::Session, &books.ledger, zone)?;
    books.ledger.each_slice(filter, |slice| {
        total.add(&slice.totals);
        groups.add(slice);
        if slice.session.held_out.is_some() {
            holdout_sessions.add(slice);
        }
    })?;
    let rows = groups.finish();
    if format == Format::Csv {
        return csv::rows(&rows);
    }
    let report = Report {
        total,
        rows,
        holdout: insight::holdout(&holdout_sessions.finish()),
        misses: books.ledger.misses(filter)?,
        levers_off: books.ledger.levers_off_in(filter.project.as_deref(), time::now())?,
        refusals: books.ledger.refusals(filter)?,
    };
    if format == Format::Json {
        return output::json(&report);
    }
    if report.rows.is_empty() {
        footer::nothing_yet(filter);
        footer::refusals(&report.refusals, zone);
        return Ok(());
    }
    print_table(&report, grouping, zone);
    print_footer(&report, books, filter)
}

fn print_table(report: &Report, grouping: Grouping, zone: &TimeZone) {
    let text_headings = text_headings(grouping);
    let cells = |mut texts: Vec<String>, totals: &Totals| {
        texts.resize(text_headings.len(), String::new());
        texts.into_iter().chain(numbers(totals))
    };
    let max_rows = if grouping == Grouping::Session { MAX_SESSIONS_SHOWN } else { usize::MAX };

    let mut table = Table::new(&text_headings, &NUMBER_HEADINGS);
    for row in report.rows.iter().take(max_rows) {
        table.row(cells(texts(row, grouping, zone), &row.totals));
        if let Some(about) = row.session.as_ref().and_then(about_session) {
            table.remark(&about);
        }
        for subagent in &row.subagents {
            let name = format!("  of which sub-agent {}", clip(&subagent.key, MAX_SUBAGENT_CHARS));
            table.row(cells(vec![name], &subagent.totals));
        }
    }
    table.row(cells(vec!["Total".into()], &report.total));
    table.print();
    tell_of_total(&report.rows, &report.total, max_rows);
}

/// Says why the rows that are shown do not add up to the total.
pub(super) fn tell_of_total(rows: &[Row], total: &Totals, max_rows: usize) {
    if rows.len() > max_rows {
        let sessions = grouped(rows.len() as u64);
        output::line(&format!("The total covers all {sessions} sessions; --csv lists them."));
    }
    if insight::total(rows).requests > total.requests {
        output::line("A call with several tags is in each of their rows, and once in the total.");
    }
}

fn text_headings(grouping: Grouping) -> Vec<&'static str> {
    match grouping {
        Grouping::Project => vec!["project"],
        Grouping::Session => vec!["session", "project", "agent", "last call"],
        Grouping::Model => vec!["model"],
        Grouping::Agent => vec!["agent"],
        Grouping::Branch => vec!["branch"],
        Grouping::Tag => vec!["tag"],
        Grouping::Time(interval) => vec![time_heading(interval)],
    }
}

pub(super) fn time_heading(interval: Interval) -> &'static str {
    match interval {
        Interval::Hour => "hour",
        Interval::Day => "day",
        Interval::Week => "week from",
        Interval::Month => "month",
    }
}

/// Its title, branch and tags, if it has any.
fn about_session(session: &Session) -> Option<String> {
    let branch = (!session.branch.is_empty()).then(|| format!("on {}", session.branch));
    let tags = session.tags.iter().map(|tag| format!("#{tag}"));
    let parts = Vec::from_iter(session.title.clone().into_iter().chain(branch).chain(tags));
    (!parts.is_empty()).then(|| format!("  {}", parts.join(" · ")))
}

fn texts(row: &Row, grouping: Grouping, zone: &TimeZone) -> Vec<String> {
    let name = match grouping {
        Grouping::Agent | Grouping::Branch | Grouping::Tag if row.key.is_empty() => "(none)",
        Grouping::Model => output::model(&row.key),
        _ => output::project(&row.key),
    };
    let mut cells = vec![name.to_owned()];
    if let Some(session) = &row.session {
        cells.push(output::project(&session.project).to_owned());
        cells.push(session.agent.clone());
        cells.push(time::to_minute(session.ended, zone));
    }
    cells
}

pub(super) fn numbers(totals: &Totals) -> Vec<String> {
    let saved =
        if totals.known_cost().is_some() { totals.saved.net().to_string() } else { "-".into() };
    vec![
        grouped(totals.requests),
        grouped(totals.input),
        grouped(totals.cache_read),
        grouped(totals.cache_write),
        grouped(totals.output),
        footer::marked_cost(totals),
        saved,
    ]
}

fn print_footer(report: &Report, books: &Books, filter: &Filter) -> Result<()> {
    footer::caveats(&report.total);
    footer::refusals(&report.refusals, &books.config.zone);
    footer::savings(&report.total);
    let within = [Source::RetrievedCode.name().to_owned()];
    let attached =
        insight::sources(&books.ledger, filter, &within, SourceRow::BY_NAME, &books.config.zone)?;
    footer::retrieval(&attached);
    footer::misses(&report.misses);
    if let Some(holdout) = &report.holdout {
        footer::holdout(holdout);
    }
    footer::levers_off(&report.levers_off, &books.config.zone);
    Ok(())
}
