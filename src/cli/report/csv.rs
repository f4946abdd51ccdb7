//! Reports as CSV.

use anyhow::Result;

use crate::cli::output;
use crate::insight::Row;
use crate::ledger::SourceRow;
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

/// A spreadsheet would run a cell that starts like a formula.
fn text(cell: &str) -> String {
    let cell = crate::text::printable(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

fn usd(money: Money) -> String {
    money.usd().to_string()
}

fn print(more_headings: &[&str], records: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COMMON.iter().chain(more_headings))?;
    records.into_iter().try_for_each(|record| writer.write_record(record))?;
    output::raw(&writer.into_inner()?);
    Ok(())
}

pub fn rows(rows: &[Row]) -> Result<()> {
    let record = |row: &Row| {
        let totals = &row.totals;
        let mut record = vec![text(&row.key)];
        record.extend(
            [totals.requests, totals.input, totals.cache_read, totals.cache_write, totals.output]
                .map(|count| count.to_string()),
        );
        record.extend([
            totals.known_cost().map(usd).unwrap_or_default(),
            usd(totals.equivalent),
            usd(totals.saved.net()),
            usd(totals.would_save.net()),
        ]);
        record.extend(
            [totals.unpriced, totals.estimated, totals.failed].map(|count| count.to_string()),
        );
        record.push(row.session.as_ref().map(|session| text(&session.project)).unwrap_or_default());
        record
    };
    let headings = [
        "api_equivalent_usd",
        "net_saved_usd",
        "would_save_usd",
        "unpriced_requests",
        "estimated_requests",
        "incomplete_requests",
        "session_project",
    ];
    print(&headings, rows.iter().map(record))
}

pub fn sources(rows: &[SourceRow]) -> Result<()> {
    let record = |row: &SourceRow| {
        let counts = [
            row.requests,
            row.input_tokens,
            row.cache_read_tokens,
            row.cache_write_tokens,
            row.output_tokens,
        ]
        .map(|count| count.to_string());
        let rest = [
            row.known_cost().map(usd).unwrap_or_default(),
            row.items.to_string(),
            row.item_tokens.to_string(),
        ];
        [text(&row.key)].into_iter().chain(counts).chain(rest).collect()
    };
    print(&["items", "item_tokens"], rows.iter().map(record))
}
