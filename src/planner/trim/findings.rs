//! The lines that stay however many there are like them.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::lines::Line;
use super::origin::Origin;
use super::shapes::MIN_LINES;
use super::words;
use crate::transcript::Intent;

/// A list of failed tests can be the largest group of all. A rare failure needs no such word.
const FAILURE_WORDS: [&str; 12] =
    ["fail", "failed", "failure", "error", "fatal", "panic", "not", "✗", "✘", "✕", "×", "❌"];

/// A place in a file, in the ways that compilers, linters and tracebacks write it.
static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
    let file = r"[^\s()\[\]]+\.[A-Za-z][A-Za-z0-9]*";
    let line = r#":\[?[0-9]+([:,][0-9]+)?|\([0-9]+(, ?[0-9]+)?\)|["']?[,:]? ?(on )?line [0-9]+"#;
    let without_extension = r"^\S*[A-Za-z]:[0-9]+[: ]";
    let under_heading = r"^[ \t]+[0-9]+:[0-9]+[ \t]";
    Regex::new(&format!("{file}({line})|{without_extension}|{under_heading}"))
        .expect("valid pattern")
});

pub fn has_location(line: &Line) -> bool {
    LOCATION.is_match(&line.text)
}

pub fn findings(lines: &[Line], origin: Origin) -> Vec<bool> {
    if origin.intent == Intent::Search {
        return first_match_in_each_file(lines);
    }
    let mut findings = distinct_locations(lines, origin);
    if origin.may_have_failed() {
        for (line, is_finding) in lines.iter().zip(&mut findings) {
            *is_finding |= tells_of_failure(line);
        }
    }
    findings
}

pub fn tells_of_failure(line: &Line) -> bool {
    let is_failure =
        |word: &str| FAILURE_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word));
    words::split(&line.text).any(is_failure)
}

/// A location that keeps coming back in the output of a command that went well is a logger's own.
fn distinct_locations(lines: &[Line], origin: Origin) -> Vec<bool> {
    let locations: Vec<Option<&str>> =
        lines.iter().map(|line| LOCATION.find(&line.text).map(|found| found.as_str())).collect();
    let mut counts = HashMap::<&str, usize>::new();
    for location in locations.iter().flatten() {
        *counts.entry(location).or_default() += 1;
    }
    let is_finding = |location: &str| {
        let is_under_heading = location.starts_with([' ', '\t']);
        origin.may_have_failed() || is_under_heading || counts[location] < MIN_LINES
    };
    locations.iter().map(|location| location.is_some_and(is_finding)).collect()
}

/// A match names its file before a colon, or has only its line number and stands under a heading.
fn first_match_in_each_file(lines: &[Line]) -> Vec<bool> {
    static UNDER_HEADING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*(Line |L)?[0-9]+:").expect("valid pattern"));
    let mut files = HashSet::new();
    let mut follows_heading = false;
    let mut firsts = Vec::new();
    for line in lines {
        let is_under_heading = UNDER_HEADING.is_match(&line.text);
        let is_new_file = !is_under_heading && files.insert(file_of(&line.text));
        firsts.push(is_new_file || (follows_heading && is_under_heading));
        follows_heading = is_new_file;
    }
    firsts
}

fn file_of(line: &str) -> &str {
    const DRIVE_BYTES: usize = "C:".len();
    let has_drive =
        line.get(1..).is_some_and(|rest| rest.starts_with(":\\") || rest.starts_with(":/"));
    let start = if has_drive { DRIVE_BYTES } else { 0 };
    let end = line[start..].find(':').map_or(line.len(), |colon| start + colon);
    &line[..end]
}
