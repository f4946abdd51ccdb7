//! Lines as a terminal would have shown them: without escape codes or overwritten progress.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::patterns::is_error;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][A-Z0-9]|[=>78])")
        .expect("valid pattern")
});

pub struct Line<'a> {
    /// With its line end.
    pub text: Cow<'a, str>,
    /// Where that text lies in the original.
    pub ranges: Vec<Range<usize>>,
}

pub fn split(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for raw in text.split_inclusive('\n') {
        let end = start + raw.len();
        let ranges = without_escapes(text, start + overwritten_bytes(raw)..end);
        let shown = match ranges.as_slice() {
            [whole] => Cow::Borrowed(&text[whole.clone()]),
            pieces => pieces.iter().map(|piece| &text[piece.clone()]).collect(),
        };
        lines.push(Line { text: shown, ranges });
        start = end;
    }
    lines
}

/// How much of a line a carriage return has overwritten. An error is kept all the same.
fn overwritten_bytes(line: &str) -> usize {
    match line.trim_end().rfind('\r') {
        Some(last_return) if !is_error(&line[..last_return]) => last_return + 1,
        _ => 0,
    }
}

/// The pieces of that range that lie between its escape codes.
fn without_escapes(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let line = &text[range.clone()];
    let mut pieces = Vec::new();
    let mut from = range.start;
    if line.contains('\x1b') {
        for escape in ESCAPE.find_iter(line) {
            pieces.push(from..range.start + escape.start());
            from = range.start + escape.end();
        }
    }
    pieces.push(from..range.end);
    pieces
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
