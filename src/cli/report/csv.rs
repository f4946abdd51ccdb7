//! Reports as CSV.

use anyhow::Result;

use crate::cli::output;
use crate::insight::Row;
use crate::ledger::{Session, SourceRow};
use crate::money::Money;

const COMMON: [&str; 7] = [
    "key",
    "requests",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "cost_usd",
];

/// A spreadsheet would run a cell that starts like a formula, and in many countries a `;` starts a cell.
fn text(cell: &str) -> String {
    let cell = crate::text::printable(cell);
    let guarded = |(index, part): (usize, &str)| {
        let starts_so = part.trim_start().trim_start_matches('"').starts_with(['=', '+', '-', '@']);
        let could_compute = index == 0 || part.contains(char::is_alphanumeric);
        if starts_so && could_compute { format!("'{part}") } else { part.to_owned() }
    };
    cell.split_inclusive(';').enumerate().map(guarded).collect()
}

fn usd(money: Money) -> String {
    money.usd().to_string()
}

fn print(more_headings: &[&str], records: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COMMON.iter().chain(more_headings))?;
    for record in records {
        writer.write_record(record)?;
    }
    output::raw(&writer.into_inner()?);
    Ok(())
}

pub fn rows(rows: &[Row]) -> Result<()> {
    let headings = [
        "api_equivalent_usd",
        "net_saved_usd",
        "would_save_usd",
        "unpriced_requests",
        "estimated_requests",
        "incomplete_requests",
        "session_project",
        "imported_requests",
        "session_title",
        "session_branch",
        "session_tags",
    ];
    print(&headings, rows.iter().map(row_record))
}

fn row_record(row: &Row) -> Vec<String> {
    let totals = &row.totals;
    let of_session = |cell: fn(&Session) -> String| {
        row.session.as_ref().map(|session| text(&cell(session))).unwrap_or_default()
    };
    vec![
        text(&row.key),
        totals.requests.to_string(),
        totals.input.to_string(),
        totals.cache_read.to_string(),
        totals.cache_write.to_string(),
        totals.output.to_string(),
        totals.known_cost().map(usd).unwrap_or_default(),
        usd(totals.equivalent),
        usd(totals.saved.net()),
        usd(totals.would_save.net()),
        totals.unpriced.to_string(),
        totals.estimated.to_string(),
        totals.failed.to_string(),
        of_session(|session| session.project.clone()),
        totals.imported.to_string(),
        of_session(|session| session.title.clone().unwrap_or_default()),
        of_session(|session| session.branch.clone()),
        of_session(|session| session.tags.join(", ")),
    ]
}

pub fn sources(rows: &[SourceRow]) -> Result<()> {
    print(&["items", "item_tokens"], rows.iter().map(source_record))
}

fn source_record(row: &SourceRow) -> Vec<String> {
    vec![
        text(&row.key),
        row.requests.to_string(),
        row.input_tokens.to_string(),
        row.cache_read_tokens.to_string(),
        row.cache_write_tokens.to_string(),
        row.output_tokens.to_string(),
        row.known_cost().map(usd).unwrap_or_default(),
        row.items.to_string(),
        row.item_tokens.to_string(),
    ]
}
