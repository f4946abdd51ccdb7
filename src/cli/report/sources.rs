//! `bursar report --by source`

use anyhow::{Result, ensure};
use serde_json::json;

use super::format::Format;
use super::{csv, footer};
use crate::attribution::Source;
use crate::cli::books::Books;
use crate::cli::output::{self, Table};
use crate::insight;
use crate::ledger::{Filter, SourceRow, Totals};
use crate::money::Money;
use crate::settings::nearest;
use crate::text::{clip_middle, grouped};
use crate::threads::side_by_side;

/// A table shows this many rows, and under each this many of its parts.
const MAX_ROWS: usize = 40;
const MAX_PARTS: usize = 3;

/// `path` is `SOURCE` or `SOURCE/NAME` to look inside, or empty for all sources.
pub fn run(books: &Books, filter: &Filter, path: &str, format: Format) -> Result<()> {
    let within = parse_path(path)?;
    let depth = depth(&within, filter, format);
    let Breakdown { bill, rows, parts } = Breakdown::read(books, filter, &within, depth)?;
    if format == Format::Csv {
        return csv::sources(&rows);
    }
    let total = if within.is_empty() { bill } else { sum(&rows) };
    let misses = books.ledger.misses(filter)?;
    if format == Format::Json {
        return output::json(&json!({"total": total, "rows": rows, "misses": misses}));
    }
    let Some(largest) = rows.first() else {
        footer::nothing_yet(filter);
        return Ok(());
    };

    table(&rows, &parts, &total, bill.cost).print();
    if rows.len() > MAX_ROWS {
        output::line("--csv and --json list all rows.");
    }
    if within.len() < SourceRow::BY_NAME {
        print_hint(&within, largest);
    }
    if within.is_empty() {
        footer::caveats(&bill);
        footer::misses(&misses);
    }
    Ok(())
}

fn parse_path(path: &str) -> Result<Vec<String>> {
    let levels = path.splitn(SourceRow::BY_NAME, '/').filter(|level| !level.is_empty());
    let within: Vec<String> = levels.map(str::to_owned).collect();
    if let Some(source) = within.first() {
        let near = nearest(source, Source::ALL.into_iter()).unwrap_or_default();
        ensure!(
            near == source,
            "there is no source {source:?}; did you mean {near}, or tool_results/{source}? The sources are: {}",
            Source::ALL.join(", ")
        );
    }
    Ok(within)
}

/// A table shows each row's largest parts, and for one session its largest files and commands.
fn depth(within: &[String], filter: &Filter, format: Format) -> usize {
    if format != Format::Table {
        within.len() + 1
    } else if within.is_empty() && filter.session.is_none() {
        SourceRow::BY_NAME
    } else {
        SourceRow::BY_SUBJECT
    }
}

struct Breakdown {
    /// All that the filter lets through, whatever its source.
    bill: Totals,
    /// One level below the path that was asked for.
    rows: Vec<SourceRow>,
    /// What the rows are made of.
    parts: Vec<SourceRow>,
}

impl Breakdown {
    fn read(books: &Books, filter: &Filter, within: &[String], depth: usize) -> Result<Self> {
        let (parts, bill) = side_by_side(
            || insight::sources(&books.ledger, filter, within, depth, &books.config.zone),
            || books.ledger.total(filter),
        );
        let (mut parts, bill) = (parts?, bill?);
        let mut rows = SourceRow::folded(&parts, within.len() + 1);
        SourceRow::mark_unpriced(&mut rows, &bill);
        SourceRow::mark_unpriced(&mut parts, &bill);
        Ok(Self { bill, rows, parts })
    }
}

fn table(rows: &[SourceRow], parts: &[SourceRow], total: &Totals, whole_bill: Money) -> Table {
    let mut table =
        Table::new(&["source"], &["cost", "share", "items", "their tokens", "on calls"]);
    let (shown, rest) = rows.split_at(rows.len().min(MAX_ROWS));
    for row in shown {
        let name = if row.key.is_empty() { "(other)".into() } else { row.key.clone() };
        table.row(cells(name, row, whole_bill));
        for part in parts.iter().filter(|part| part.path.starts_with(&row.path)).take(MAX_PARTS) {
            let name = part.path[row.path.len()..].join(" ");
            if !name.trim().is_empty() {
                table.row(cells(format!("  {name}"), part, whole_bill));
            }
        }
    }
    if !rest.is_empty() {
        table.row([format!("{} more", grouped(rest.len() as u64)), sum(rest).cost.to_string()]);
    }
    let share = output::percent(total.cost, whole_bill);
    table.row(["Total".into(), footer::marked_cost(total), share]);
    table
}

fn cells(name: String, row: &SourceRow, whole_bill: Money) -> Vec<String> {
    let unless_zero = |count: u64| if count == 0 { String::new() } else { grouped(count) };
    vec![
        // The end of a path says most.
        clip_middle(&name, output::MAX_CELL_CHARS),
        output::cost(row.known_cost()),
        output::percent(row.cost_usd, whole_bill),
        unless_zero(row.items),
        unless_zero(row.item_tokens),
        unless_zero(row.requests),
    ]
}

fn print_hint(within: &[String], example: &SourceRow) {
    let mut levels = within.to_vec();
    levels.push(example.key.clone());
    let path = levels.join("/");
    let quoted = shlex::try_quote(&path).unwrap_or_default();
    output::paragraph(&format!("To look inside a row, add: --source {quoted}"));
}

fn sum(rows: &[SourceRow]) -> Totals {
    let mut total = Totals::default();
    for row in rows {
        total.add(&Totals {
            input: row.input_tokens,
            cache_read: row.cache_read_tokens,
            cache_write: row.cache_write_tokens,
            output: row.output_tokens,
            cost: row.cost_usd,
            unpriced: row.unpriced.into(),
            ..Totals::default()
        });
        total.requests = total.requests.max(row.requests);
    }
    total
}
