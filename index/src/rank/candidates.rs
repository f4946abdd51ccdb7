//! The chunks that LanceDB's indexes return for a query, which are all that is ranked.

use std::ops::Range;

use anyhow::Result;

use super::query::Query;
use crate::build::Build;
use crate::chunk::Chunk;
use crate::file_name::FileName;
use crate::store::TermStatistics;

/// So many come by each text's words, unless more results are wanted. A quarter as many come by the vector.
const BY_WORDS: usize = 160;
const CHUNKS_PER_RESULT: usize = 4;

pub struct File {
    pub path: String,
    pub chunks: Range<usize>,
    pub name: FileName,
    /// Its length against the mean.
    pub relative_length: f32,
    /// In terms.
    pub length: usize,
}

pub struct Candidates {
    /// In order of path and line.
    pub chunks: Vec<Chunk>,
    pub files: Vec<File>,
    pub statistics: TermStatistics,
}

/// What to look for.
pub struct Wanted<'a> {
    /// Empty to search by the vector alone.
    pub queries: &'a [Query<'a>],
    pub vector: Option<&'a [f32]>,
    /// In SQL.
    pub condition: Option<&'a str>,
    pub results: usize,
}

impl Candidates {
    pub fn find(build: &Build, wanted: &Wanted) -> Result<Self> {
        let Build { store, catalogue, .. } = build;
        let limit = BY_WORDS
            .max(wanted.results.saturating_mul(CHUNKS_PER_RESULT))
            .min(catalogue.chunks().max(1));
        let mut terms = Vec::from_iter(wanted.queries.iter().flat_map(Query::terms_to_count));
        terms.sort_unstable();
        terms.dedup();
        let by_words = || {
            let statistics = store.statistics(&terms)?;
            let mut chunks = Vec::new();
            for query in wanted.queries {
                chunks.extend(store.with_terms(
                    &query.terms_to_search(&statistics),
                    wanted.condition,
                    limit,
                )?);
            }
            anyhow::Ok((statistics, chunks))
        };
        let nearest = if wanted.queries.is_empty() { limit } else { limit.min(BY_WORDS / 4) };
        let by_vector = || {
            wanted
                .vector
                .map_or(Ok(Vec::new()), |vector| store.nearest(vector, wanted.condition, nearest))
        };
        let (by_words, by_vector) = rayon::join(by_words, by_vector);

        let (mut statistics, mut chunks) = by_words?;
        chunks.extend(by_vector?);
        chunks.retain(|chunk| {
            catalogue.files.get(&chunk.path).is_some_and(|entry| entry.hash == chunk.hash)
        });
        chunks.sort_by(|one, other| {
            one.path.cmp(&other.path).then(one.lines.start.cmp(&other.lines.start))
        });
        chunks.dedup_by(|one, other| one.path == other.path && one.lines == other.lines);
        // The index has yet to count the newest rows.
        for term in terms {
            let seen = chunks.iter().filter(|chunk| chunk.count_of(term) > 0.0).count();
            let holders = statistics.holders.entry(term).or_default();
            *holders = seen.max(*holders);
        }
        statistics.chunks = statistics.chunks.max(chunks.len());
        Ok(Self { files: files_of(&chunks, build), chunks, statistics })
    }
}

fn files_of(chunks: &[Chunk], build: &Build) -> Vec<File> {
    let mean_length = build.catalogue.mean_length();
    let mut files: Vec<File> = Vec::new();
    for of_one_file in chunks.chunk_by(|one, next| one.path == next.path) {
        let path = of_one_file[0].path.clone();
        let start = files.last().map_or(0, |last| last.chunks.end);
        let length = build.catalogue.files[&path].length;
        files.push(File {
            chunks: start..start + of_one_file.len(),
            name: FileName::of(&path),
            relative_length: length as f32 / mean_length,
            length,
            path,
        });
    }
    files
}
