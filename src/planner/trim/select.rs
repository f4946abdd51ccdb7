//! Which lines of an output stay.

use std::collections::BTreeMap;
use std::ops::Range;

use super::findings::{findings, has_location};
use super::lines::{Line, bytes, gaps, runs};
use super::origin::Origin;
use super::outcomes::tells_of_failure;
use super::routine::{Rules, routine_lines};
use crate::planner::policy::TrimPolicy;
use crate::transcript::Intent;

/// A gap must have this many lines, and clearly more bytes than its marker.
const MIN_GAP_LINES: usize = 4;
const MIN_GAP_BYTES: usize = 150;
/// So many indented lines under a rare one are its details. More are a list, unless they are a traceback.
const MAX_DETAIL_LINES: usize = 20;

pub struct Selection {
    pub keep: Vec<bool>,
    /// Each line that is left out is like one that stays.
    pub only_routine_goes: bool,
}

pub fn select(lines: &[Line], origin: Origin, policy: &TrimPolicy) -> Selection {
    let mut keep = vec![true; lines.len()];
    let mut only_routine_goes = true;
    // An agent uses a search's lines one by one, so more of them stay.
    let generosity = if origin.intent == Intent::Search { 2 } else { 1 };
    if bytes(lines) / generosity > policy.over_bytes {
        let findings = findings(lines, origin);
        let ends = policy.keep_bytes.saturating_mul(generosity);
        let rules = Rules { origin, is_huge: false };
        keep = fold_routine(lines, &findings, rules, ends);
        if kept_bytes(lines, &keep) > policy.huge_bytes {
            let ends = ends.max(policy.huge_bytes / 8);
            keep = fold_routine(lines, &findings, Rules { is_huge: true, ..rules }, ends);
        }
        if kept_bytes(lines, &keep) > policy.huge_bytes {
            cut_middle(lines, &findings, &mut keep, policy.huge_bytes / 2);
            only_routine_goes = false;
        }
    }
    fold_equal_lines(lines, &mut keep);
    for gap in gaps(&keep) {
        if gap.len() < MIN_GAP_LINES || bytes(&lines[gap.clone()]) < MIN_GAP_BYTES {
            keep[gap].fill(true);
        }
    }
    Selection { keep, only_routine_goes }
}

fn kept_bytes(lines: &[Line], keep: &[bool]) -> usize {
    lines.iter().zip(keep).filter(|(_, kept)| **kept).map(|(line, _)| line.text.len()).sum()
}

/// `ends` is how many bytes of the start and the end stay in any case.
fn fold_routine(lines: &[Line], findings: &[bool], rules: Rules, ends: usize) -> Vec<bool> {
    let groups = routine_lines(lines, rules);
    let is_rare = |index: usize| groups[index].is_none() && !lines[index].is_blank();
    let mut keep: Vec<bool> =
        (0..lines.len()).map(|index| findings[index] || is_rare(index)).collect();
    for gap in gaps(&keep) {
        keep_details(lines, &mut keep, gap);
    }
    let middle = between_ends(lines, ends);
    keep[..middle.start].fill(true);
    keep[middle.end..].fill(true);
    for gap in gaps(&keep) {
        keep_headings(lines, &groups, &mut keep, gap);
    }
    keep
}

/// The lines that remain if so many bytes are taken, a third from the start and the rest from the end.
fn between_ends(lines: &[Line], ends: usize) -> Range<usize> {
    let head = lines_within(lines.iter(), ends / 3);
    let tail = lines_within(lines[head..].iter().rev(), ends - ends / 3);
    head..lines.len() - tail
}

fn lines_within<'a>(lines: impl Iterator<Item = &'a Line<'a>>, room: usize) -> usize {
    let mut used = 0;
    let fits = |line: &&Line| {
        used += line.text.len();
        used <= room
    };
    lines.take_while(fits).count()
}

/// Keeps the lines at the start of a gap that belong to the line before it: its traceback, or what is
/// indented under it.
fn keep_details(lines: &[Line], keep: &mut [bool], gap: Range<usize>) {
    let Some(owner) = lines[..gap.start].last() else { return };
    // The first frames may have stayed as examples, so the rest need be no deeper than they are.
    let is_frame = owner.indentation() > 0 && has_location(owner);
    let depth = owner.indentation() + usize::from(!is_frame);
    let indented = lines[gap.clone()].iter().take_while(|line| line.indentation() >= depth).count();
    let details = gap.start..gap.start + indented;
    let is_traceback = lines[details.clone()].iter().take(2).any(has_location);
    if is_traceback || details.len() <= MAX_DETAIL_LINES {
        keep[details].fill(true);
    }
}

/// Keeps the lines of a gap that say whose the line after it is. A heading's shape appears before
/// that of the lines under it, so the last line of each shape is taken in that order.
fn keep_headings(lines: &[Line], groups: &[Option<usize>], keep: &mut [bool], gap: Range<usize>) {
    let last_of_each: BTreeMap<usize, usize> =
        gap.clone().filter_map(|index| Some((groups[index]?, index))).collect();
    let depth = lines.get(gap.end).filter(|next| !next.is_blank()).map_or(0, Line::indentation);
    let mut latest = gap.start;
    for index in last_of_each.into_values() {
        keep[index] = index >= latest || lines[index].indentation() < depth;
        latest = latest.max(index);
    }
}

/// The last resort, for huge output with too little routine in it.
fn cut_middle(lines: &[Line], findings: &[bool], keep: &mut [bool], ends: usize) {
    for index in between_ends(lines, ends) {
        keep[index] &= findings[index] || tells_of_failure(&lines[index].text);
    }
}

/// Reduces each run of equal lines to its first.
fn fold_equal_lines(lines: &[Line], keep: &mut [bool]) {
    for run in runs(lines, |one, next| one.text == next.text) {
        if run.len() > MIN_GAP_LINES {
            keep[run.start] = keep[run.clone()].contains(&true);
            keep[run.start + 1..run.end].fill(false);
        }
    }
}
