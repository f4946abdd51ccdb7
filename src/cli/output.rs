//! Text for the terminal. Whatever is printed here cannot steer it.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::money::Money;
use crate::text::{clip, printable};

const MAX_CELL_CHARS: usize = 72;

/// Writes bytes as they are. A reader that has seen enough, such as `head`, ends the program quietly.
pub fn raw(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            note(&format!("cannot write the output: {error}"));
            std::process::exit(1);
        }
    }
}

pub fn line(text: &str) {
    raw((printable(text) + "\n").as_bytes());
}

/// A line after a blank one.
pub fn paragraph(text: &str) {
    raw(format!("\n{}\n", printable(text)).as_bytes());
}

/// A line from a server, which must go on even if nobody reads it.
pub fn announce(text: &str) {
    drop(writeln!(std::io::stdout(), "{}", printable(text)));
}

/// A line on standard error.
pub fn note(text: &str) {
    drop(writeln!(std::io::stderr(), "bursar: {}", printable(text)));
}

pub fn json(value: &impl Serialize) -> Result<()> {
    raw((serde_json::to_string_pretty(value)? + "\n").as_bytes());
    Ok(())
}

pub fn cost(cost: Option<Money>) -> String {
    cost.map_or("unpriced".into(), |cost| cost.to_string())
}

pub fn percent(part: Money, whole: Money) -> String {
    if whole > Money::ZERO {
        format!("{:.1}%", part.usd() / whole.usd() * 100.0)
    } else {
        "-".into()
    }
}

pub fn project(name: &str) -> &str {
    if name.is_empty() { "(unattributed)" } else { name }
}

pub struct Table {
    /// How many columns at the left hold text. The others hold numbers.
    text_columns: usize,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(text_columns: usize, headings: &[&str]) -> Self {
        let mut table = Self { text_columns, rows: Vec::new() };
        table.row(headings.iter().map(|heading| heading.to_uppercase()));
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows
            .push(cells.into_iter().map(|cell| clip(&printable(&cell), MAX_CELL_CHARS)).collect());
    }

    pub fn print(&self) {
        let width = |column: usize| {
            self.rows.iter().filter_map(|row| Some(row.get(column)?.width())).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        let cell = |(column, (text, width)): (usize, (&String, &usize))| {
            let padding = " ".repeat(width - text.width());
            if column < self.text_columns { format!("{text}{padding}") } else { padding + text }
        };
        let line = |row: &Vec<String>| {
            row.iter()
                .zip(&widths)
                .enumerate()
                .map(cell)
                .collect::<Vec<_>>()
                .join("  ")
                .trim_end()
                .to_owned()
                + "\n"
        };
        raw(self.rows.iter().map(line).collect::<String>().as_bytes());
    }
}
