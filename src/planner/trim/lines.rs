//! Lines as a terminal would have shown them: without escape codes or overwritten progress.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::select::is_error;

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
    let mut start = 0;
    let line = |raw: &str| {
        let end = start + raw.len();
        let overwritten =
            raw.trim_end().rfind('\r').filter(|&at| !is_error(&raw[..at])).map_or(0, |at| at + 1);
        let (visible, mut ranges) = (std::mem::replace(&mut start, end) + overwritten, Vec::new());
        let mut from = visible;
        if raw.contains('\x1b') {
            for escape in ESCAPE.find_iter(&text[visible..end]) {
                ranges.push(from..visible + escape.start());
                from = visible + escape.end();
            }
        }
        ranges.push(from..end);
        let text = match ranges.as_slice() {
            [whole] => Cow::Borrowed(&text[whole.clone()]),
            pieces => pieces.iter().map(|piece| &text[piece.clone()]).collect(),
        };
        Line { text, ranges }
    };
    text.split_inclusive('\n').map(line).collect()
}
