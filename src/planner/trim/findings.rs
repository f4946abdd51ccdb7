//! The lines that stay however many there are like them.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::lines::Line;
use super::origin::Origin;
use super::outcomes::tells_of_failure;
use super::shapes::MIN_LINES;
use crate::transcript::Intent;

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
    let failures: Vec<usize> =
        (0..lines.len()).filter(|&index| tells_of_failure(&lines[index].text)).collect();
    // In the log of a command that went well, even errors can be the routine.
    let are_routine = !origin.may_have_failed() && failures.len() * 2 > lines.len();
    if !are_routine {
        for index in failures {
            findings[index] = true;
        }
    }
    findings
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
