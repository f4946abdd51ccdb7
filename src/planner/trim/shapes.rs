//! Finds the large groups of lines that have one shape.
//!
//! Lines are grouped by their number of words, and a group is split until each position holds one
//! word, one of a set, or a name. What is a name is learned from the output: it differs from line to
//! line. So an unusual word where the other lines agree takes its line out of the group.

use super::tally::Tally;
use super::words::{Class, Word, Words};
use crate::digest::Digest;

/// A smaller group is not routine.
pub const MIN_LINES: usize = 12;
/// A position with more common words than this holds one of a set, such as a server's routes.
const MAX_KINDS: usize = 3;
/// A group that needs more splits is given up, which keeps the work linear.
const MAX_SPLITS: u32 = 8;
const UNCOMMON: Digest = Digest(u64::MAX);

/// What the lines of a group have at one position, with numbers and hashes masked.
#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Fixed,
    /// One of a few words, each of which makes another kind of line.
    Kind,
    OneOfSet,
    Name,
}

pub struct Shape {
    /// Their indexes, in order.
    pub lines: Vec<usize>,
    pub columns: Vec<Column>,
}

/// In the order of their first lines. Blank lines have no shape.
pub fn large_shapes(words: &Words, line_count: usize) -> Vec<Shape> {
    let word_count = |line: usize| words.of_line(line).len();
    let with_words = (0..line_count).filter(|&line| word_count(line) > 0);
    let by_length =
        large_groups(with_words.map(|line| (line, Digest::of(word_count(line).to_le_bytes()))));
    let mut open: Vec<(Vec<usize>, u32)> = by_length.into_iter().map(|lines| (lines, 0)).collect();
    let mut shapes = Vec::new();
    while let Some((lines, splits)) = open.pop() {
        let (columns, keys) = compare(words, &lines);
        if keys.iter().all(|key| *key == keys[0]) {
            shapes.push(Shape { lines, columns });
        } else if splits < MAX_SPLITS {
            let groups = large_groups(lines.into_iter().zip(keys));
            open.extend(groups.into_iter().map(|lines| (lines, splits + 1)));
        }
    }
    shapes.sort_unstable_by_key(|shape| shape.lines[0]);
    shapes
}

fn large_groups(keyed_lines: impl Iterator<Item = (usize, Digest)>) -> Vec<Vec<usize>> {
    let mut groups = Digest::map::<Vec<usize>>();
    for (line, key) in keyed_lines {
        groups.entry(key).or_default().push(line);
    }
    groups.into_values().filter(|lines| lines.len() >= MIN_LINES).collect()
}

/// The columns of lines of one length, and for each line a key that is the same for those that
/// belong together. Kinds are told apart first, since each may use the other positions differently.
fn compare(words: &Words, lines: &[usize]) -> (Vec<Column>, Vec<Digest>) {
    let mut columns = Vec::new();
    let mut by_kind = vec![Digest::default(); lines.len()];
    let mut by_the_rest = by_kind.clone();
    for position in 0..words.of_line(lines[0]).len() {
        let values = words.column(lines, position);
        let tally = Tally::of(values.clone().map(|word| word.masked));
        let column = column_of(&tally);
        columns.push(column);
        let keys = if column == Column::Kind { &mut by_kind } else { &mut by_the_rest };
        for (key, word) in keys.iter_mut().zip(values) {
            *key = key.and(distinction(word, column, &tally));
        }
    }
    let keys = if columns.contains(&Column::Kind) { by_kind } else { by_the_rest };
    (columns, keys)
}

fn column_of(tally: &Tally) -> Column {
    if !tally.varies() {
        Column::Fixed
    } else if !tally.repeats {
        Column::Name
    } else if tally.common_values <= MAX_KINDS {
        Column::Kind
    } else {
        Column::OneOfSet
    }
}

/// What sets a word apart from the others of its column.
fn distinction(word: &Word, column: Column, tally: &Tally) -> Digest {
    match column {
        // The uncommon words may be the names in another kind of line, so they go on together.
        Column::Kind | Column::OneOfSet if !tally.is_common(word.masked) => UNCOMMON,
        Column::Kind => word.masked,
        Column::Fixed | Column::OneOfSet => Digest::default(),
        // A random id starts now with a digit and now with a letter.
        Column::Name if word.class == Class::Integer => Digest(Class::Ascii as u64),
        Column::Name => Digest(word.class as u64),
    }
}
