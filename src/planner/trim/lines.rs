//! Output as lines. A carriage return ends one too, so that a progress bar is a run of similar lines.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\r\n]*(\x07|\x1b\\)|[()][A-Z0-9]|[=>78])")
        .expect("valid pattern")
});

pub struct Line<'a> {
    /// With its line end, and without escape codes.
    pub text: Cow<'a, str>,
    /// Where it lies in the output.
    pub range: Range<usize>,
    /// From 1, and by line feeds alone, as an editor counts.
    pub number: usize,
}

impl Line<'_> {
    pub fn indentation(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn had_escapes(&self) -> bool {
        self.text.len() < self.range.len()
    }

    /// The ranges of the output that make up `text`.
    pub fn pieces(&self, output: &str) -> Vec<Range<usize>> {
        let Range { start, end } = self.range;
        let mut pieces = Vec::new();
        let mut from = start;
        for escape in ESCAPE.find_iter(&output[start..end]) {
            pieces.push(from..start + escape.start());
            from = start + escape.end();
        }
        pieces.push(from..end);
        pieces
    }
}

pub fn split(output: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    let mut number = 1;
    while start < output.len() {
        let end = start + first_line_length(&output[start..]);
        let raw = &output[start..end];
        lines.push(Line { text: ESCAPE.replace_all(raw, ""), range: start..end, number });
        number += usize::from(raw.ends_with('\n'));
        start = end;
    }
    lines
}

/// A line's end is any carriage returns, and the line feed after them if there is one.
fn first_line_length(text: &str) -> usize {
    let Some(end) = memchr::memchr2(b'\r', b'\n', text.as_bytes()) else { return text.len() };
    let after_returns = text[end..].trim_start_matches('\r');
    let rest = after_returns.strip_prefix('\n').unwrap_or(after_returns);
    text.len() - rest.len()
}

/// The index ranges of the runs of neighbours that are `alike`.
pub fn runs<T>(items: &[T], alike: impl FnMut(&T, &T) -> bool) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for run in items.chunk_by(alike) {
        runs.push(start..start + run.len());
        start += run.len();
    }
    runs
}

/// The index ranges of the lines that are not kept.
pub fn gaps(keep: &[bool]) -> Vec<Range<usize>> {
    let mut gaps = runs(keep, |one, next| one == next);
    gaps.retain(|run| !keep[run.start]);
    gaps
}

pub fn bytes(lines: &[Line]) -> usize {
    lines.iter().map(|line| line.text.len()).sum()
}
