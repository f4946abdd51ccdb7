//! Cuts a file into chunks of whole lines: by syntax, by heading, or else by size.

mod languages;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use crate::terms::{self, Term};

/// A chunk grows up to this size, unless a single line is larger.
const MAX_BYTES: usize = 1600;

/// How prominent a definition is. The letters are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Role {
    /// A variable, or a block that adds to a type.
    Value = b'v',
    Method = b'm',
    Function = b'f',
    Type = b't',
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Debug, Default)]
pub struct Chunk {
    pub path: String,
    /// Of its file.
    pub stamp: u64,
    pub hash: u64,
    /// Counted from 0.
    pub lines: Range<usize>,
    /// What encloses it, or else the first thing that it defines.
    pub symbol: String,
    pub defines: Vec<Definition>,
    /// Each with its count.
    pub terms: Vec<(Term, u16)>,
    /// Empty without a model.
    pub vector: Vec<f32>,
}

/// A named stretch of lines: a definition, or a section of a document.
struct Scope {
    lines: Range<usize>,
    name: String,
    role: Option<Role>,
}

/// Where a file may be cut, with lower levels the better places, and what it holds.
#[derive(Default)]
struct Structure {
    cuts: BTreeMap<usize, u32>,
    scopes: Vec<Scope>,
}

pub fn text_of(file: &str, lines: &Range<usize>) -> String {
    file.split_inclusive('\n').skip(lines.start).take(lines.len()).collect()
}

pub fn is_document(path: &str) -> bool {
    matches!(extension(path), "md" | "mdx" | "markdown" | "rst" | "adoc" | "txt")
}

pub fn is_code(path: &str) -> bool {
    languages::of(extension(path)).is_some()
}

fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Each chunk with its text.
pub fn split<'a>(path: &str, text: &'a str) -> Vec<(Chunk, &'a str)> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let ends = lines.iter().scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    let offsets: Vec<usize> = std::iter::once(0).chain(ends).collect();
    let mut structure = match languages::of(extension(path)) {
        Some(language) => syntax::structure(&language, text).unwrap_or_default(),
        None if is_document(path) => sections(&lines),
        None => Structure::default(),
    };
    for after_blank in (1..lines.len()).filter(|&at| lines[at - 1].trim().is_empty()) {
        structure.cuts.entry(after_blank).or_insert(u32::MAX - 1);
    }

    let (mut chunks, mut start) = (Vec::new(), 0);
    while start < lines.len() {
        let end = end_of_chunk(start, &offsets, &structure.cuts);
        let body = &text[offsets[start]..offsets[end]];
        if !body.trim().is_empty() {
            chunks.push((describe(path, start..end, body, &structure.scopes), body));
        }
        start = end;
    }
    chunks
}

/// The best cut that leaves the chunk neither tiny nor too large, and of equals the last.
fn end_of_chunk(start: usize, offsets: &[usize], cuts: &BTreeMap<usize, u32>) -> usize {
    let within = |bytes: usize| {
        (offsets.partition_point(|offset| *offset <= offsets[start] + bytes) - 1).max(start + 1)
    };
    let (earliest, latest) = (within(MAX_BYTES / 8), within(MAX_BYTES));
    let best = cuts.range(earliest..=latest).rev().min_by_key(|(_, level)| **level);
    best.filter(|_| latest + 1 < offsets.len()).map_or(latest, |(line, _)| *line)
}

fn describe(path: &str, lines: Range<usize>, body: &str, scopes: &[Scope]) -> Chunk {
    let scopes = &scopes[..scopes.partition_point(|scope| scope.lines.start < lines.end)];
    let begun = &scopes[scopes.partition_point(|scope| scope.lines.start < lines.start)..];
    let enclosing = scopes
        .iter()
        .filter(|scope| scope.lines.start < lines.start && scope.lines.end > lines.start);
    let mut names: Vec<&str> = enclosing.clone().map(|scope| scope.name.as_str()).collect();
    if enclosing.into_iter().all(|scope| !matches!(scope.role, Some(Role::Function | Role::Method)))
    {
        names.extend(begun.first().map(|scope| scope.name.as_str()));
    }
    let symbol = names.join(if is_document(path) { " > " } else { "." });
    let mut counts: BTreeMap<Term, u16> = BTreeMap::new();
    let headline = begun.iter().map(|scope| scope.name.as_str());
    for text in [body, &symbol].into_iter().chain(headline) {
        terms::each(text, |term| {
            _ = counts.entry(term).and_modify(|count| *count = count.saturating_add(1)).or_insert(1)
        });
    }
    let defines = begun
        .iter()
        .filter_map(|scope| Some(Definition { name: scope.name.clone(), role: scope.role? }))
        .collect();
    Chunk {
        path: path.to_owned(),
        lines,
        symbol,
        defines,
        terms: counts.into_iter().collect(),
        ..Chunk::default()
    }
}

/// A document's headings, in Markdown's, AsciiDoc's or reStructuredText's style.
fn sections(lines: &[&str]) -> Structure {
    let (mut structure, mut open, mut in_code) =
        (Structure::default(), Vec::<(u32, usize)>::new(), false);
    for (at, line) in lines.iter().map(|line| line.trim_end()).enumerate() {
        in_code ^= line.starts_with("```");
        let marked = line.split_once(' ').filter(|(marks, _)| {
            !marks.is_empty()
                && (marks.bytes().all(|mark| mark == b'#')
                    || marks.bytes().all(|mark| mark == b'='))
        });
        let below = lines.get(at + 1).map_or("", |below| below.trim_end());
        let underlined = "=-~^".chars().position(|mark| {
            below.len() >= 3 && !line.is_empty() && below.chars().all(|c| c == mark)
        });
        let heading = marked
            .map(|(marks, name)| (marks.len() as u32, name))
            .or(underlined.map(|level| (level as u32 + 1, line)));
        let Some((level, name)) = heading.filter(|(_, name)| !in_code && name.len() < 120) else {
            continue;
        };
        while let Some((_, closed)) = open.pop_if(|(outer, _)| *outer >= level) {
            structure.scopes[closed].lines.end = at;
        }
        open.push((level, structure.scopes.len()));
        structure.scopes.push(Scope {
            lines: at..lines.len(),
            name: name.trim().to_owned(),
            role: None,
        });
        structure.cuts.insert(at, level);
    }
    structure
}
