//! Ranks chunks for a search.

use anyhow::Result;

use super::candidates::{Candidates, Wanted};
use super::query::Query;
use super::versions::Versions;
use super::{scorer, scores};
use crate::build::Build;
use crate::chunk::Chunk;

/// What a file's best chunks count for. Its further chunks tell less than another file's first.
const SHARES_WITHIN_FILE: [f32; 4] = [1.0, 0.4, 0.2, 0.1];

pub struct Ranked {
    pub chunk: Chunk,
    pub score: f32,
    /// All but certain to be read.
    pub is_sure: bool,
}

pub fn sort_best_first(ranked: &mut [Ranked]) {
    ranked.sort_by(|one, other| other.score.total_cmp(&one.score));
}

/// Best first. Without a text, there is no ranking rule but one result a file first.
pub fn results(
    build: &Build,
    text: Option<&str>,
    vector: Option<&[f32]>,
    condition: Option<&str>,
    limit: usize,
) -> Result<Vec<Ranked>> {
    let mut query = text.map(Query::new);
    let candidates = Candidates::find(
        build,
        &Wanted { queries: query.as_slice(), vector, condition, results: limit },
    )?;
    let sums = match &mut query {
        Some(query) => {
            query.weigh(&candidates.statistics);
            scorer::score(query, vector, &candidates).sums
        }
        None => scores::nearness(vector, &candidates),
    };
    let versions = Versions::of(&build.catalogue);
    let mut ranked = Vec::new();
    for file in &candidates.files {
        let prior = query.as_ref().map_or(1.0, |query| scorer::prior(query, &file.path, &versions));
        let mut found = Vec::from_iter(file.chunks.clone().filter(|&chunk| sums[chunk] > 0.0));
        found.sort_by(|&one, &other| sums[other].total_cmp(&sums[one]));
        for (chunk, share) in found.into_iter().zip(SHARES_WITHIN_FILE) {
            let score = sums[chunk] * prior * share;
            ranked.push(Ranked { chunk: candidates.chunks[chunk].clone(), score, is_sure: false });
        }
    }
    sort_best_first(&mut ranked);
    Ok(ranked)
}
