//! Which of the large groups are routine, and which of their lines stand out all the same.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::lines::Line;
use super::numbers::UsualNumbers;
use super::origin::Origin;
use super::outcomes::tells_of_success;
use super::shapes::{Column, Shape, large_shapes};
use super::tally::{RARER, Tally};
use super::words::{Class, Word, Words};
use crate::digest::Digest;
use crate::transcript::Intent;

/// The first lines of a group stay as its examples.
const EXAMPLES: usize = 3;
/// A group of this size is not rare, however large the others are.
const NEVER_RARE_LINES: usize = 500;
/// A name stands out if no more than one in so many is spelled like it.
const ODD_NAME_IN: usize = 50;
/// A test that has passed may be named by so many more words.
const EXTRA_NAMES: usize = 2;

#[derive(Clone, Copy)]
pub struct Rules {
    pub origin: Origin,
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
        let first_line = &lines[shape.lines[0]].text;
        let is_table = is_row(first_line);
        let holds_outcomes = is_table || rules.origin.failed || rules.origin.intent == Intent::Test;
        // Lines of one length may be one step with another outcome, and so may any rows of a table.
        let commonest = if is_table { largest } else { largest_by_length[shape.columns.len()] };
        let size = shape.lines.len();
        let is_other_outcome = holds_outcomes && size < commonest;
        let is_outnumbered = size * 2 < commonest || size * RARER <= largest;
        let is_exception = is_other_outcome || (is_outnumbered && size < NEVER_RARE_LINES);
        let is_routine = !is_exception && !is_data(shape, &words, first_line, rules.origin);
        let goes_anyway = rules.is_huge && shape.columns.contains(&Column::Fixed);
        if !is_routine && !goes_anyway {
            continue;
        }
        for &line in &shape.lines[EXAMPLES..] {
            groups[line] = Some(number);
        }
        for position in 0..shape.columns.len() {
            for line in lines_that_stand_out(shape, &words, position, holds_outcomes) {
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

/// Whether the line is laid out in columns. A log may be too, but starts with the time, and so may a
/// progress bar.
fn is_row(line: &str) -> bool {
    static COLUMN_GAP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[ \t]{2,}|\t").expect("valid pattern"));
    static NO_ROW: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\W?(\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d)|\d% ?[|\[]|\r$").expect("valid pattern")
    });
    COLUMN_GAP.find_iter(line.trim()).count() >= 2 && !NO_ROW.is_match(line)
}

/// Whether the lines are there for what differs between them.
fn is_data(shape: &Shape, words: &Words, first_line: &str, origin: Origin) -> bool {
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
    let allowed_names = if matches!(origin.intent, Intent::List | Intent::Search) {
        0
    } else if tells_of_success(first_line) {
        fixed_words + numbers + EXTRA_NAMES
    } else if origin.failed {
        // What a failed command lists may be why it failed, in words that we do not know.
        0
    } else {
        fixed_words + numbers
    };
    let is_table_of_values = is_row(first_line) && has_several_values(shape, words);
    // A progress bar may have only numbers too, but each of its lines is there to be overwritten.
    let is_only_values = fixed_words == 0 && !first_line.ends_with('\r');
    is_only_values || names > allowed_names || is_table_of_values
}

/// Whether more than a name differs from row to row, besides ages and durations.
fn has_several_values(shape: &Shape, words: &Words) -> bool {
    let varies = |&position: &usize| {
        let values = words.column(&shape.lines, position);
        let tally = Tally::of(values.clone().map(|word| word.exact));
        let is_mostly_one = tally.repeats && tally.common_values == 1;
        !is_mostly_one && !values.clone().all(|word| word.has_unit)
    };
    (0..shape.columns.len()).filter(varies).count() > 1
}

/// The first line with each word of a set, and those with an unusual name or number.
fn lines_that_stand_out(
    shape: &Shape,
    words: &Words,
    position: usize,
    holds_outcomes: bool,
) -> Vec<usize> {
    let values = words.column(&shape.lines, position);
    let usual = UsualNumbers::of(values.clone(), holds_outcomes);
    let is_set = shape.columns[position] == Column::OneOfSet;
    let is_name = shape.columns[position] == Column::Name;
    let spellings = is_name.then(|| Tally::of(values.clone().map(|word| word.spelling.digest())));
    let is_odd_name = |word: &Word| {
        let alike = |spellings: &Tally| spellings.count(word.spelling.digest());
        spellings
            .as_ref()
            .is_some_and(|spellings| alike(spellings) * ODD_NAME_IN <= shape.lines.len())
    };
    let mut seen = HashSet::<Digest>::new();
    let mut lines = Vec::new();
    for (&line, word) in shape.lines.iter().zip(values) {
        let is_first_of_set = is_set && seen.insert(word.masked);
        if is_first_of_set || is_odd_name(word) || usual.is_unusual(word) {
            lines.push(line);
        }
    }
    lines
}
