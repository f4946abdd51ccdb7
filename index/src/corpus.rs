//! The chunks in memory, arranged for ranking.

use std::collections::HashMap;
use std::ops::Range;

use crate::chunk::Chunk;
use crate::terms::{self, Term};

pub struct File {
    pub path: String,
    pub chunks: Range<usize>,
    /// In terms.
    pub length: f32,
    /// The words of its name, those words joined, and the words of its folders.
    pub name: Vec<Term>,
    pub whole_name: Term,
    pub folders: Vec<Term>,
    pub prior: f32,
    /// Its folder, such as `v1`, if a later version of that stands beside it.
    pub old_version: Option<String>,
}

#[derive(Default)]
pub struct Corpus {
    /// In order of path and line.
    pub chunks: Vec<Chunk>,
    pub files: Vec<File>,
    /// Each chunk's file, and its length in terms.
    pub file_of: Vec<usize>,
    pub lengths: Vec<f32>,
    /// Every use of a term, with the chunk and the count, in order of term and chunk.
    postings: Vec<(Term, u32, u16)>,
    /// The chunks that define a name, by the name's whole term.
    definitions: HashMap<Term, Vec<usize>>,
}

impl Corpus {
    pub fn new(mut chunks: Vec<Chunk>) -> Self {
        chunks.sort_by(|one, other| {
            (&one.path, one.lines.start).cmp(&(&other.path, other.lines.start))
        });
        let mut corpus = Self {
            lengths: chunks
                .iter()
                .map(|chunk| chunk.terms.iter().map(|(_, count)| f32::from(*count)).sum())
                .collect(),
            ..Self::default()
        };
        for own in chunks.chunk_by(|one, next| one.path == next.path) {
            let range = corpus.file_of.len()..corpus.file_of.len() + own.len();
            corpus.file_of.resize(range.end, corpus.files.len());
            corpus.files.push(file(
                &own[0].path,
                corpus.lengths[range.clone()].iter().sum(),
                range,
            ));
        }
        for (at, chunk) in chunks.iter().enumerate() {
            corpus
                .postings
                .extend(chunk.terms.iter().map(|(term, count)| (*term, at as u32, *count)));
            chunk.defines.iter().for_each(|defined| {
                corpus.definitions.entry(terms::whole(&defined.name)).or_default().push(at)
            });
        }
        corpus
            .postings
            .sort_unstable_by_key(|(term, chunk, _)| u64::from(*term) << 32 | u64::from(*chunk));
        mark_old_versions(&mut corpus.files);
        Self { chunks, ..corpus }
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
            .map(|at| &self.files[at])
    }

    /// The chunks that hold a term, in order, each with its count.
    pub fn uses(&self, term: Term) -> impl Iterator<Item = (usize, f32)> + Clone {
        let from = self.postings.partition_point(|(known, ..)| *known < term);
        self.postings[from..]
            .iter()
            .take_while(move |(known, ..)| *known == term)
            .map(|(_, chunk, count)| (*chunk as usize, f32::from(*count)))
    }

    pub fn definers(&self, name: Term) -> &[usize] {
        self.definitions.get(&name).map_or(&[], Vec::as_slice)
    }
}

fn file(path: &str, length: f32, chunks: Range<usize>) -> File {
    let mut folders: Vec<&str> = path.split('/').collect();
    let last = folders.pop().unwrap_or_default();
    let stem = last.rsplit_once('.').map_or(last, |(stem, _)| stem);
    // These names say nothing, and their folder says it for them.
    let stem = folders
        .last()
        .filter(|_| ["mod", "index", "__init__", "lib", "main"].contains(&stem))
        .unwrap_or(&stem);
    let words = |text: &str| {
        terms::identifiers(text).flat_map(terms::words).map(terms::term).collect::<Vec<_>>()
    };
    let whole_name = terms::whole(&terms::identifiers(stem).collect::<String>());
    File {
        path: path.to_owned(),
        chunks,
        length,
        name: words(stem),
        whole_name,
        folders: words(&folders.join("/")),
        prior: crate::rank::prior(path),
        old_version: None,
    }
}

/// The folder above a path's first `vN` folder, that number, and the rest of the path.
fn versioned(path: &str) -> Option<(&str, u32, &str)> {
    path.match_indices('/').map(|(at, _)| at + 1).chain([0]).find_map(|start| {
        let (number, rest) = path[start..].strip_prefix('v')?.split_once('/')?;
        Some((&path[..start], number.parse().ok()?, rest))
    })
}

fn mark_old_versions(files: &mut [File]) {
    let mut latest: HashMap<String, u32> = HashMap::new();
    for (parent, number, rest) in files.iter().filter_map(|file| versioned(&file.path)) {
        // A first version is often kept in a folder, while its successor takes the old place.
        let has_successor = number <= 1
            && files.binary_search_by(|file| file.path.cmp(&format!("{parent}{rest}"))).is_ok();
        let known = latest.entry(parent.to_owned()).or_default();
        *known = (number + u32::from(has_successor)).max(*known);
    }
    for file in files {
        file.old_version = versioned(&file.path)
            .filter(|(parent, number, _)| *number < latest[*parent])
            .map(|(_, number, _)| format!("v{number}"));
    }
}
