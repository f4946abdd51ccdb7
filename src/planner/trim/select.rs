//! Which lines of a long output stay.

use std::collections::HashSet;

use super::lines::{Line, runs};
use super::patterns::{
    is_detail, is_error, is_routine, is_tools_complaint, is_warning, starts_failure_report,
};
use crate::transcript::Intent;

/// A gap smaller than its own marker is not worth making.
const MIN_GAP_BYTES: usize = 60;
/// Lines before an error, which often say what was under way.
const LEAD_LINES: usize = 2;

/// Leaves out lines until about `budget` bytes remain. Errors stay whatever they come to.
pub fn cut(lines: &[Line], keep: &mut [bool], intent: Intent, budget: usize) {
    let is_listing = matches!(intent, Intent::Search | Intent::List);
    let chosen = if is_listing {
        lines.iter().map(|line| is_tools_complaint(&line.text)).collect()
    } else {
        errors(lines)
    };
    let head = if is_listing { budget * 2 / 5 } else { budget / 4 };
    let tail = if is_listing { budget / 10 } else { budget / 2 };

    let mut selection = Selection { lines, available: keep, chosen, longest_line: budget / 2 };
    let mut room = budget - head - tail;
    room += selection.take(0..lines.len(), head, 0);
    room += selection.take((0..lines.len()).rev(), tail, 0);
    // Each of these lines is likely to need a marker of its own.
    room = selection.take(notable(lines, intent), room, MIN_GAP_BYTES / 2);
    selection.take(0..lines.len(), room, 0);

    let chosen = selection.chosen;
    for gap in runs(&chosen, |one, next| one == next).into_iter().filter(|run| !chosen[run.start]) {
        let bytes: usize = lines[gap.clone()].iter().map(|line| line.text.len()).sum();
        if bytes >= MIN_GAP_BYTES {
            keep[gap].fill(false);
        }
    }
}

struct Selection<'a> {
    lines: &'a [Line<'a>],
    /// The lines that have not been folded away.
    available: &'a [bool],
    chosen: Vec<bool>,
    longest_line: usize,
}

impl Selection<'_> {
    /// Chooses lines in the given order while they fit, and returns the bytes left over.
    fn take(
        &mut self,
        order: impl Iterator<Item = usize>,
        mut room: usize,
        overhead: usize,
    ) -> usize {
        for index in order.filter(|&index| self.available[index]) {
            let bytes = self.lines[index].text.len() + overhead;
            if self.chosen[index] || bytes > self.longest_line {
                continue;
            }
            if bytes > room {
                break;
            }
            self.chosen[index] = true;
            room -= bytes;
        }
        room
    }
}

/// A search's first match in each file, a listing's first entry in each folder, or a log's distinct warnings.
fn notable(lines: &[Line], intent: Intent) -> impl Iterator<Item = usize> {
    let mut seen = HashSet::new();
    (0..lines.len()).filter(move |&index| {
        let line = &*lines[index].text;
        match intent {
            Intent::Search => seen.insert(line.split(':').next()),
            Intent::List => seen.insert(line.trim_end().rsplit_once('/').map(|(folder, _)| folder)),
            _ => is_warning(line) && seen.insert(Some(line)),
        }
    })
}

/// Chooses each error with its lead-in and its whole traceback.
fn errors(lines: &[Line]) -> Vec<bool> {
    let mut chosen = vec![false; lines.len()];
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        if !is_error(&line.text) {
            index += 1;
            continue;
        }
        let start = index.saturating_sub(LEAD_LINES);
        let is_report = starts_failure_report(&line.text);
        index += 1;
        while index < lines.len() && continues_error(lines, index, is_report) {
            index += 1;
        }
        // Rust prints a panic's message, and Python the exception, on a line of its own.
        let has_sequel = line.text.contains("panicked") || line.text.starts_with("Traceback");
        let end = if has_sequel { index + 1 } else { index };
        chosen[start..end.min(lines.len())].fill(true);
    }
    chosen
}

fn continues_error(lines: &[Line], index: usize, in_report: bool) -> bool {
    let text = &lines[index].text;
    if is_routine(text) {
        return false;
    }
    if in_report || is_detail(text) {
        return true;
    }
    // Go's frames are a plain line followed by an indented one, and a blank line may precede them.
    let has_detail_ahead =
        |ahead: usize| lines.get(index + ahead).is_some_and(|line| is_detail(&line.text));
    has_detail_ahead(1) || (text.trim().is_empty() && has_detail_ahead(2))
}
