//! Which lines a recall wants.

use std::ops::RangeInclusive;

use percent_encoding::percent_decode_str;
use regex::{Regex, RegexBuilder};

use crate::transcript::Wanted;

/// Bounds the time that a pattern can take for each byte.
const MAX_PATTERN_BYTES: usize = 1 << 20;

pub enum LineFilter {
    Numbers(RangeInclusive<usize>),
    /// The readings of one pattern, any of which will do.
    Patterns(Vec<Regex>),
}

impl LineFilter {
    pub fn new(wanted: &Wanted) -> Self {
        match wanted {
            Wanted::Lines { first, last } => Self::Numbers(*first..=*last),
            Wanted::Pattern(pattern) => Self::Patterns(readings(pattern)),
            Wanted::Unclear => Self::Patterns(Vec::new()),
        }
    }

    pub fn passes(&self, number: usize, line: &str) -> bool {
        match self {
            Self::Numbers(numbers) => numbers.contains(&number),
            Self::Patterns(patterns) => patterns.iter().any(|pattern| pattern.is_match(line)),
        }
    }
}

/// A model believes it if nothing matches, so the pattern is read as plain text, as an expression,
/// and without what a URL, a shell or grep's basic syntax would have put into it.
fn readings(pattern: &str) -> Vec<Regex> {
    let decoded = percent_decode_str(pattern).decode_utf8_lossy();
    let bare = decoded.trim_end_matches('/').trim_matches(['"', '\'']).replace(r"\|", "|");
    let compile = |source: &String| {
        RegexBuilder::new(source).case_insensitive(true).size_limit(MAX_PATTERN_BYTES).build().ok()
    };
    let sources = [regex::escape(pattern), pattern.to_owned(), regex::escape(&bare), bare];
    sources.iter().filter(|source| !source.is_empty()).filter_map(compile).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_finds_its_line_however_it_is_written() {
        for pattern in
            ["log[3] (", "SENT", r"\d{4}", r"1300\|1400", "'sent 1300'", "1300/", "sent%201300"]
        {
            let filter = LineFilter::new(&Wanted::Pattern(pattern.into()));
            assert!(filter.passes(1, "log[3] (sent 1300)"), "{pattern}");
            assert!(!filter.passes(2, "log[4] (lost 7)"), "{pattern}");
        }
    }
}
