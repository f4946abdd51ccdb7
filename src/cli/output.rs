//! Text for the terminal. Whatever is printed here cannot steer it.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::budget::Scope;
use crate::money::Money;
use crate::planner::Lever;
use crate::text::{clip, escaped, printable};

/// Shown as the project of calls that have none.
pub const UNATTRIBUTED: &str = "(unattributed)";
pub const MAX_CELL_CHARS: usize = 72;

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

/// Asks whether to go on. No answer is a no.
pub fn is_confirmed() -> Result<bool> {
    write!(std::io::stderr(), "Go on? [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    writeln!(std::io::stderr())?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn json(value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)?;
    let mut safe = String::with_capacity(text.len());
    for line in text.lines() {
        safe += &escaped(line);
        safe.push('\n');
    }
    raw(safe.as_bytes());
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
    if name.is_empty() { UNATTRIBUTED } else { name }
}

/// Whose spending a team's budget counts.
pub fn team_holder(scope: &Scope) -> String {
    if *scope == Scope::All { "the whole team".into() } else { scope.to_string() }
}

pub fn model(name: &str) -> &str {
    if name.is_empty() { "(unnamed)" } else { name }
}

pub fn lever(lever: Lever) -> String {
    lever.name().replace('_', "-")
}

/// A tab is not printable.
pub fn without_tabs(line: &str) -> String {
    line.replace('\t', "    ")
}

pub struct Table {
    /// How many columns at the left hold text. The others hold numbers.
    text_columns: usize,
    rows: Vec<Vec<String>>,
    /// Lines that belong to no column, each with the number of rows before it.
    remarks: Vec<(usize, String)>,
}

impl Table {
    pub fn new(text_headings: &[&str], number_headings: &[&str]) -> Self {
        let mut table =
            Self { text_columns: text_headings.len(), rows: Vec::new(), remarks: Vec::new() };
        let headings = text_headings.iter().chain(number_headings);
        table.row(headings.map(|heading| heading.to_uppercase()));
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells = cells.into_iter().map(|cell| clip(&printable(&cell), MAX_CELL_CHARS));
        self.rows.push(cells.collect());
    }

    /// Follows the last row.
    pub fn remark(&mut self, text: &str) {
        self.remarks.push((self.rows.len(), printable(text)));
    }

    pub fn print(&self) {
        let columns = self.rows[0].len();
        let widths: Vec<usize> = (0..columns).map(|column| self.width(column)).collect();
        let mut text = String::new();
        for (row, number) in self.rows.iter().zip(1..) {
            text += self.aligned(row, &widths).trim_end();
            text.push('\n');
            for (_, remark) in self.remarks.iter().filter(|(after, _)| *after == number) {
                text += remark;
                text.push('\n');
            }
        }
        raw(text.as_bytes());
    }

    fn width(&self, column: usize) -> usize {
        let cells = self.rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.width()).max().unwrap_or(0)
    }

    fn aligned(&self, row: &[String], widths: &[usize]) -> String {
        let mut cells = Vec::new();
        for (column, (text, width)) in row.iter().zip(widths).enumerate() {
            let padding = " ".repeat(width - text.width());
            if column < self.text_columns {
                cells.push(format!("{text}{padding}"));
            } else {
                cells.push(format!("{padding}{text}"));
            }
        }
        cells.join("  ")
    }
}
