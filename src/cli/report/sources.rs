//! `bursar report --by source`

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Args, csv, footer};
use crate::attribution::Source;
use crate::cli::books::Books;
use crate::cli::output::{self, Table};
use crate::ledger::{Filter, SourceRow, Totals};
use crate::money::Money;
use crate::settings::nearest;
use crate::text::grouped;
use crate::time;

/// A table shows this many rows, and under each this many of its parts.
const MAX_ROWS: usize = 40;
const MAX_PARTS: usize = 3;

pub fn run(args: &Args, books: &Books, mut filter: Filter) -> Result<()> {
    let within: Vec<String> = args
        .source
        .iter()
        .flat_map(|path| path.splitn(2, '/'))
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect();
    if let Some(source) = within.first() {
        let near = nearest(source, Source::ALL.into_iter()).unwrap_or_default();
        ensure!(
            near == source,
            "there is no source {source:?}; did you mean {near}? The sources are: {}",
            Source::ALL.join(", ")
        );
    }
    // Shares are kept by day.
    filter.since = time::start_of_day(filter.since, &books.config.zone).max(0);
    // A table shows each row's largest parts, and for one session its largest files and commands.
    let depth = match (within.len(), &filter.session) {
        (levels, _) if args.json || args.csv => levels + 1,
        (0, None) => 2,
        _ => 3,
    };
    let (bill, parts) = std::thread::scope(|scope| {
        let bill = scope.spawn(|| books.ledger.total(&filter));
        let parts = books.ledger.sources(&filter, &within, depth);
        (bill.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), parts)
    });
    let (bill, mut parts) = (bill?, parts?);
    let mut rows = SourceRow::folded(&parts, within.len() + 1);
    rows.iter_mut()
        .chain(&mut parts)
        .for_each(|row| row.unpriced = bill.unpriced > 0 && row.cost_usd == Money::ZERO);
    if args.csv {
        return csv::sources(&rows);
    }
    let (total, misses) =
        (if within.is_empty() { bill } else { sum(&rows) }, books.ledger.misses(&filter)?);
    if args.json {
        return output::json(&json!({"total": total, "rows": rows, "misses": misses}));
    }
    if rows.is_empty() {
        footer::nothing_yet(&filter);
        return Ok(());
    }

    let mut table =
        Table::new(1, &["source", "cost", "share", "items", "their tokens", "on calls"]);
    let mut add = |name: String, row: &SourceRow| {
        let counts = [row.items, row.item_tokens, row.requests]
            .map(|count| if count == 0 { String::new() } else { grouped(count) });
        table.row(
            [name, output::cost(row.known_cost()), output::percent(row.cost_usd, bill.cost)]
                .into_iter()
                .chain(counts),
        );
    };
    for row in rows.iter().take(MAX_ROWS) {
        add(if row.key.is_empty() { "(other)".into() } else { row.key.clone() }, row);
        for part in parts.iter().filter(|part| part.path.starts_with(&row.path)).take(MAX_PARTS) {
            let name = part.path[row.path.len()..].join(" ");
            if !name.trim().is_empty() {
                add(format!("  {name}"), part);
            }
        }
    }
    if let Some(rest) = rows.get(MAX_ROWS..).filter(|rest| !rest.is_empty()) {
        table.row([format!("{} more", grouped(rest.len() as u64)), sum(rest).cost.to_string()]);
    }
    table.row([
        "Total".into(),
        footer::marked_cost(&total),
        output::percent(total.cost, bill.cost),
    ]);
    table.print();
    if within.len() < 2 {
        let path = within.iter().chain([&rows[0].key]).cloned().collect::<Vec<_>>().join("/");
        output::paragraph(&format!(
            "To look inside a row, add: --source {}",
            shlex::try_quote(&path).unwrap_or_default()
        ));
    }
    if within.is_empty() {
        footer::caveats(&bill);
        footer::misses(&misses);
    }
    Ok(())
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
