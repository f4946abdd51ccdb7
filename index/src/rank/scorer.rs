//! Adds up the signals for one query.

use super::candidates::Candidates;
use super::query::Query;
use super::scores;
use super::versions::Versions;
use crate::prior;

/// What each signal adds to a score, beside 1 for a chunk's own words and for a definition.
const VECTORS: f32 = 0.8;
const FILE_WORDS: f32 = 0.45;
const PATH: f32 = 0.9;
/// What a file in a superseded `vN` folder counts for, unless the query names that folder.
const OLD_VERSION_SHARE: f32 = 0.55;

pub struct Scores {
    /// By chunk: the sum of all signals, and that part which its words and definitions give.
    pub sums: Vec<f32>,
    pub by_text: Vec<f32>,
}

pub fn score(query: &Query, vector: Option<&[f32]>, candidates: &Candidates) -> Scores {
    let words = scores::chunk_words(query, candidates);
    let file_words = scores::file_words(query, candidates);
    let nearness = scores::nearness(vector, candidates);
    let mut all = Scores { sums: Vec::new(), by_text: Vec::new() };
    for (file, file_words) in candidates.files.iter().zip(file_words) {
        let path = scores::path(query, file);
        for chunk in file.chunks.clone() {
            let by_text =
                words[chunk] + scores::definition(query, &candidates.chunks[chunk], candidates);
            let own = by_text + VECTORS * nearness[chunk] + PATH * path;
            // Words elsewhere in its file are not enough to make a chunk a result.
            all.sums.push(if own > 0.0 { own + FILE_WORDS * file_words } else { 0.0 });
            all.by_text.push(by_text + path);
        }
    }
    all
}

/// How likely the file is to be meant, by its path and by what the query asks for.
pub fn prior(query: &Query, path: &str, versions: &Versions) -> f32 {
    let mut prior = prior::of(path);
    if query.asks_for_secondary_files {
        prior = prior.max(prior::OTHER);
    }
    let is_superseded =
        versions.old_one_of(path).is_some_and(|folder| !query.has_identifier(&folder));
    if is_superseded { prior * OLD_VERSION_SHARE } else { prior }
}
