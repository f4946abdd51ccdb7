//! Which of the large groups are routine, and which of their lines stand out all the same.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::lines::Line;
use super::shapes::{Column, Shape, large_shapes};
use super::tally::{RARER, Tally};
use super::words::{Class, Word, Words};
use crate::digest::Digest;

/// The first lines of a group stay as its examples.
const EXAMPLES: usize = 3;
/// A number stands out if it is this many times what nine tenths of its column stay within.
const OUTLIER_FACTOR: f32 = 10.0;

#[derive(Clone, Copy)]
pub struct Rules {
    /// The lines are there for the names in them, as in a listing.
    pub names_matter: bool,
    /// The lines may be outcomes, so that of those with one length only the commonest is routine.
    pub lists_outcomes: bool,
    /// Any large group with a fixed word is routine, since the output is too large to stay whole.
    pub is_huge: bool,
}

/// For each line, the number of its group if it is routine. The groups are numbered as they first appear.
pub fn routine_lines(lines: &[Line], rules: Rules) -> Vec<Option<usize>> {
    let words = Words::of(lines);
    let shapes = large_shapes(&words, lines.len());
    let largest = shapes.iter().map(|shape| shape.lines.len()).max().unwrap_or(0);
    let largest_by_length = largest_by_length(&shapes);
    let mut groups = vec![None; lines.len()];
    for (number, shape) in shapes.iter().enumerate() {
        let is_table = is_row(&lines[shape.lines[0]].text);
        let holds_outcomes = is_table || rules.lists_outcomes;
        let is_commonest = shape.lines.len() == largest_by_length[shape.columns.len()];
        let is_exception =
            shape.lines.len() * RARER <= largest || (holds_outcomes && !is_commonest);
        let is_routine = !is_exception && !is_data(shape, &words, is_table, rules);
        let goes_anyway = rules.is_huge && shape.columns.contains(&Column::Fixed);
        if !is_routine && !goes_anyway {
            continue;
        }
        for &line in &shape.lines[EXAMPLES..] {
            groups[line] = Some(number);
        }
        for position in 0..shape.columns.len() {
            for line in lines_that_stand_out(shape, &words, position, is_table) {
                groups[line] = None;
            }
        }
    }
    groups
}

/// The size of the largest group for each number of words.
fn largest_by_length(shapes: &[Shape]) -> Vec<usize> {
    let longest = shapes.iter().map(|shape| shape.columns.len()).max().unwrap_or(0);
    let mut sizes = vec![0; longest + 1];
    for shape in shapes {
        let size = &mut sizes[shape.columns.len()];
        *size = shape.lines.len().max(*size);
    }
    sizes
}

/// Whether the line is laid out in columns. A log may be too, but starts with the time.
fn is_row(line: &str) -> bool {
    static COLUMN_GAP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[ \t]{2,}|\t").expect("valid pattern"));
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\W?(\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d)").expect("valid pattern")
    });
    COLUMN_GAP.find_iter(line.trim()).count() >= 2 && !TIME.is_match(line)
}

/// Whether the lines are there for what differs between them.
fn is_data(shape: &Shape, words: &Words, is_table: bool, rules: Rules) -> bool {
    let mut fixed_words = 0;
    let mut numbers = 0;
    let mut names = 0;
    for (word, column) in words.of_line(shape.lines[0]).iter().zip(&shape.columns) {
        match (column, word.class) {
            (Column::Fixed, Class::Punctuation) => {}
            (Column::Fixed, Class::Integer | Class::Measurement) => numbers += 1,
            (Column::Fixed, _) => fixed_words += 1,
            _ => names += 1,
        }
    }
    let allowed_names = if rules.names_matter { 0 } else { fixed_words + numbers };
    let is_table_of_values = is_table && has_several_values(shape, words);
    fixed_words == 0 || names > allowed_names || is_table_of_values
}

/// Whether more than a name differs from row to row, besides ages and durations.
fn has_several_values(shape: &Shape, words: &Words) -> bool {
    let varies = |&position: &usize| {
        let values = words.column(&shape.lines, position);
        let tally = Tally::of(values.clone().map(|word| word.exact));
        let is_mostly_one = tally.repeats() && tally.common_values() == 1;
        !is_mostly_one && !values.clone().all(|word| word.has_unit)
    };
    (0..shape.columns.len()).filter(varies).count() > 1
}

/// The first line with each word of a set, and those with an unusual number.
fn lines_that_stand_out(
    shape: &Shape,
    words: &Words,
    position: usize,
    is_table: bool,
) -> Vec<usize> {
    let values = words.column(&shape.lines, position);
    let statuses = tally_of_statuses(values.clone());
    let limit = outlier_limit(values.clone());
    let is_odd_status = |word: &Word| match &statuses {
        Some(tally) if is_table && tally.common_values() <= 2 => !tally.is_commonest(word.exact),
        Some(tally) => !tally.is_common(word.exact),
        None => false,
    };
    let is_set = shape.columns[position] == Column::OneOfSet;
    let mut seen = HashSet::<Digest>::new();
    let mut lines = Vec::new();
    for (&line, word) in shape.lines.iter().zip(values) {
        let is_first_of_set = is_set && seen.insert(word.masked);
        let is_outlier = word.amount.is_some_and(|amount| amount > limit);
        if is_first_of_set || is_outlier || is_odd_status(word) {
            lines.push(line);
        }
    }
    lines
}

/// A number that takes only a few values, as HTTP's 200 or a pod's 1/1, is a status.
fn tally_of_statuses<'a>(values: impl Iterator<Item = &'a Word> + Clone) -> Option<Tally> {
    const MAX_STATUSES: usize = 5;
    let has_digits = |word: &Word| word.exact != word.masked || word.class == Class::Integer;
    let may_be_status = |word: &Word| has_digits(word) && word.class != Class::Measurement;
    if !values.clone().all(may_be_status) {
        return None;
    }
    let tally = Tally::of(values.map(|word| word.exact));
    let is_status = tally.repeats() && tally.common_values() <= MAX_STATUSES;
    is_status.then_some(tally)
}

fn outlier_limit<'a>(values: impl Iterator<Item = &'a Word>) -> f32 {
    let mut amounts: Vec<f32> = values.filter_map(|word| word.amount).collect();
    if amounts.is_empty() {
        return f32::INFINITY;
    }
    let ninth_decile = amounts.len() * 9 / 10;
    let (_, usual, _) = amounts.select_nth_unstable_by(ninth_decile, f32::total_cmp);
    // Among times of 0.00 s, one of 0.02 s is no news.
    (*usual * OUTLIER_FACTOR).max(1.0)
}
