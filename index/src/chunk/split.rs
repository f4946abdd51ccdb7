//! Chooses where a file is cut, and describes each chunk.

use std::collections::BTreeMap;
use std::ops::Range;

use super::languages::{self, is_document};
use super::structure::{Scope, Structure};
use super::types::{Chunk, ChunkWithText, Definition, MAX_BYTES, Role, TermCount};
use super::{headings, syntax};
use crate::file_name::FileName;
use crate::terms::{self, Term};

const MIN_BYTES: usize = MAX_BYTES / 8;
/// A blank line is a worse place to cut than any that the syntax or a heading gives.
const BLANK_LINE_LEVEL: u32 = u32::MAX - 1;

pub fn text_of(file: &str, lines: &Range<usize>) -> String {
    file.split_inclusive('\n').skip(lines.start).take(lines.len()).collect()
}

pub fn split(path: &str, text: &str) -> Vec<ChunkWithText> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let offsets = line_offsets(&lines);
    let structure = structure_of(path, text, &lines);

    let mut chunks = Vec::new();
    let mut start = 0;
    while start < lines.len() {
        let end = end_of_chunk(start, &offsets, &structure.cuts);
        let body = &text[offsets[start]..offsets[end]];
        if !body.trim().is_empty() {
            let chunk = describe(path, start..end, body, &structure.scopes, chunks.is_empty());
            chunks.push(ChunkWithText { chunk, text: body.to_owned() });
        }
        start = end;
    }
    chunks
}

/// The byte at which each line starts, and then the one at which the file ends.
fn line_offsets(lines: &[&str]) -> Vec<usize> {
    let mut offsets = vec![0];
    let mut end = 0;
    for line in lines {
        end += line.len();
        offsets.push(end);
    }
    offsets
}

fn structure_of(path: &str, text: &str, lines: &[&str]) -> Structure {
    let mut structure = match languages::of(path) {
        Some(language) => syntax::structure(&language, text).unwrap_or_default(),
        None if is_document(path) => headings::structure(lines),
        None => Structure::default(),
    };
    for row in 1..lines.len() {
        if lines[row - 1].trim().is_empty() {
            structure.cuts.entry(row).or_insert(BLANK_LINE_LEVEL);
        }
    }
    structure
}

/// The best cut that leaves the chunk neither tiny nor too large, and of equals the last.
fn end_of_chunk(start: usize, offsets: &[usize], cuts: &BTreeMap<usize, u32>) -> usize {
    let last_end_within = |bytes: usize| {
        let limit = offsets[start] + bytes;
        let end = offsets.partition_point(|offset| *offset <= limit) - 1;
        end.max(start + 1)
    };
    let earliest = last_end_within(MIN_BYTES);
    let latest = last_end_within(MAX_BYTES);
    let rest_fits = latest + 1 >= offsets.len();
    if rest_fits {
        return latest;
    }
    let best = cuts.range(earliest..=latest).rev().min_by_key(|(_, level)| **level);
    best.map_or(latest, |(line, _)| *line)
}

fn describe(
    path: &str,
    lines: Range<usize>,
    body: &str,
    scopes: &[Scope],
    is_first: bool,
) -> Chunk {
    let first_inside = scopes.partition_point(|scope| scope.lines.start < lines.start);
    let first_after = scopes.partition_point(|scope| scope.lines.start < lines.end);
    let enclosing: Vec<&Scope> =
        scopes[..first_inside].iter().filter(|scope| scope.lines.end > lines.start).collect();
    let begun = &scopes[first_inside..first_after];

    let symbol = symbol(path, &enclosing, begun);
    let defines: Vec<Definition> = begun
        .iter()
        .filter_map(|scope| Some(Definition { name: scope.name.clone(), role: scope.role? }))
        .collect();
    let mut marks =
        Vec::from_iter(defines.iter().map(|defined| terms::defined(terms::whole(&defined.name))));
    if is_first {
        let name = FileName::of(path);
        marks.extend(name.words.into_iter().chain([name.whole]).map(terms::in_file_name));
    }
    let terms = count_terms(body, &symbol, begun, &marks);
    Chunk { path: path.to_owned(), lines, symbol, defines, terms, ..Chunk::default() }
}

/// The names of the scopes around a chunk and, outside a function, of the first that begins in it.
fn symbol(path: &str, enclosing: &[&Scope], begun: &[Scope]) -> String {
    let mut names: Vec<&str> = enclosing.iter().map(|scope| scope.name.as_str()).collect();
    let in_function = enclosing.iter().any(|scope| scope.role.is_some_and(Role::is_callable));
    if !in_function && let Some(first) = begun.first() {
        names.push(&first.name);
    }
    let separator = if is_document(path) { " > " } else { "." };
    names.join(separator)
}

/// The symbol and the names that a chunk introduces count on top of its text. Each mark counts once.
fn count_terms(body: &str, symbol: &str, begun: &[Scope], marks: &[Term]) -> Vec<TermCount> {
    let mut counts: BTreeMap<Term, u16> = marks.iter().map(|mark| (*mark, 1)).collect();
    let names = begun.iter().map(|scope| scope.name.as_str());
    for text in [body, symbol].into_iter().chain(names) {
        terms::each(text, |term| {
            let count = counts.entry(term).or_default();
            *count = count.saturating_add(1);
        });
    }
    counts.into_iter().map(|(term, count)| TermCount { term, count }).collect()
}
