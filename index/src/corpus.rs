//! The chunks in memory, arranged for ranking.

use std::collections::HashMap;
use std::ops::Range;

use crate::chunk::{Chunk, TermCount};
use crate::prior;
use crate::terms::{self, Term};

/// These file names say nothing, and their folder says it for them.
const GENERIC_STEMS: [&str; 5] = ["mod", "index", "__init__", "lib", "main"];

pub struct File {
    pub path: String,
    pub chunks: Range<usize>,
    /// In terms.
    pub length: f32,
    pub name_words: Vec<Term>,
    /// The words of its name, joined.
    pub whole_name: Term,
    pub folder_words: Vec<Term>,
    pub prior: f32,
    /// Its folder, such as `v1`, if a later version of that stands beside it.
    pub old_version: Option<String>,
}

/// How often a term occurs in a chunk. There are many of these, so the fields are narrow.
pub struct Posting {
    term: Term,
    chunk: u32,
    count: u16,
}

impl Posting {
    pub fn chunk(&self) -> usize {
        self.chunk as usize
    }

    pub fn count(&self) -> f32 {
        f32::from(self.count)
    }
}

#[derive(Default)]
pub struct Corpus {
    /// In order of path and line.
    pub chunks: Vec<Chunk>,
    pub files: Vec<File>,
    /// Each chunk's file.
    pub file_of: Vec<usize>,
    /// Each chunk's length in terms.
    pub lengths: Vec<f32>,
    /// In order of term and chunk.
    postings: Vec<Posting>,
    /// The chunks that define a name, by the name's whole term.
    definitions: HashMap<Term, Vec<usize>>,
}

impl Corpus {
    pub fn new(mut chunks: Vec<Chunk>) -> Self {
        chunks.sort_by(|one, other| {
            one.path.cmp(&other.path).then(one.lines.start.cmp(&other.lines.start))
        });
        let lengths: Vec<f32> = chunks.iter().map(length_in_terms).collect();
        let mut files = Vec::new();
        let mut file_of = Vec::new();
        for of_one_file in chunks.chunk_by(|one, next| one.path == next.path) {
            let start = file_of.len();
            let end = start + of_one_file.len();
            let length = lengths[start..end].iter().sum();
            file_of.resize(end, files.len());
            files.push(File::new(&of_one_file[0].path, start..end, length));
        }
        mark_old_versions(&mut files);
        let postings = postings(&chunks);
        let definitions = definitions(&chunks);
        Self { chunks, files, file_of, lengths, postings, definitions }
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        find_file(&self.files, path)
    }

    /// The index of the chunk that starts at a line, counted from 0.
    pub fn chunk_at(&self, path: &str, line: usize) -> Option<usize> {
        let file = self.file(path)?;
        file.chunks.clone().find(|&index| self.chunks[index].lines.start == line)
    }

    /// A posting for each chunk that holds the term, in the chunks' order.
    pub fn uses(&self, term: Term) -> impl Iterator<Item = &Posting> {
        let first = self.postings.partition_point(|posting| posting.term < term);
        self.postings[first..].iter().take_while(move |posting| posting.term == term)
    }

    pub fn definers(&self, name: Term) -> &[usize] {
        self.definitions.get(&name).map_or(&[], Vec::as_slice)
    }
}

impl File {
    fn new(path: &str, chunks: Range<usize>, length: f32) -> Self {
        let mut folders: Vec<&str> = path.split('/').collect();
        let name = folders.pop().unwrap_or_default();
        let mut stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        if GENERIC_STEMS.contains(&stem)
            && let Some(folder) = folders.last()
        {
            stem = folder;
        }
        Self {
            path: path.to_owned(),
            chunks,
            length,
            name_words: word_terms(stem),
            whole_name: terms::whole(&terms::identifiers(stem).collect::<String>()),
            folder_words: word_terms(&folders.join("/")),
            prior: prior::of(path),
            old_version: None,
        }
    }
}

fn word_terms(text: &str) -> Vec<Term> {
    terms::identifiers(text).flat_map(terms::words).map(terms::term).collect()
}

fn length_in_terms(chunk: &Chunk) -> f32 {
    chunk.terms.iter().map(|counted| f32::from(counted.count)).sum()
}

fn postings(chunks: &[Chunk]) -> Vec<Posting> {
    let mut postings = Vec::new();
    for (index, chunk) in chunks.iter().enumerate() {
        for &TermCount { term, count } in &chunk.terms {
            postings.push(Posting { term, chunk: index as u32, count });
        }
    }
    // By term and then chunk, in one comparison.
    postings
        .sort_unstable_by_key(|posting| (u64::from(posting.term) << 32) | u64::from(posting.chunk));
    postings
}

fn definitions(chunks: &[Chunk]) -> HashMap<Term, Vec<usize>> {
    let mut definitions: HashMap<Term, Vec<usize>> = HashMap::new();
    for (index, chunk) in chunks.iter().enumerate() {
        for defined in &chunk.defines {
            definitions.entry(terms::whole(&defined.name)).or_default().push(index);
        }
    }
    definitions
}

fn find_file<'a>(files: &'a [File], path: &str) -> Option<&'a File> {
    let index = files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?;
    Some(&files[index])
}

/// A path of the form `{parent}v{number}/{rest}`.
struct VersionedPath<'a> {
    parent: &'a str,
    number: u32,
    rest: &'a str,
}

/// Splits a path at its first `vN` folder, except that one at the very top is tried last.
fn versioned(path: &str) -> Option<VersionedPath<'_>> {
    let after_slashes = path.match_indices('/').map(|(slash, _)| slash + 1);
    after_slashes.chain([0]).find_map(|start| {
        let (parent, below) = path.split_at(start);
        let (number, rest) = below.strip_prefix('v')?.split_once('/')?;
        Some(VersionedPath { parent, number: number.parse().ok()?, rest })
    })
}

fn mark_old_versions(files: &mut [File]) {
    let latest = latest_versions(files);
    for file in files {
        if let Some(VersionedPath { parent, number, .. }) = versioned(&file.path)
            && number < latest[parent]
        {
            file.old_version = Some(format!("v{number}"));
        }
    }
}

/// The highest version in each folder that has `vN` folders.
fn latest_versions(files: &[File]) -> HashMap<String, u32> {
    let mut latest: HashMap<String, u32> = HashMap::new();
    for file in files {
        let Some(VersionedPath { parent, number, rest }) = versioned(&file.path) else { continue };
        // A first version is often kept in a folder, while its successor takes the old place.
        let has_successor = number <= 1 && find_file(files, &format!("{parent}{rest}")).is_some();
        let newest = if has_successor { number + 1 } else { number };
        let known = latest.entry(parent.to_owned()).or_default();
        *known = newest.max(*known);
    }
    latest
}
