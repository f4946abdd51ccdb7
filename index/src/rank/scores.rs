//! Each signal's scores, in the order of the corpus's chunks or files.

use std::collections::HashMap;

use super::query::{Name, Query, WeightedTerm};
use crate::chunk::{Definition, Role};
use crate::corpus::{Corpus, File};
use crate::terms;

/// BM25's `k1` and `b`.
const SATURATION: f32 = 2.0;
const LENGTH_EFFECT: f32 = 0.35;
/// What a use of a term counts for in a whole file, beside 1 in a chunk.
const FILE_USE_SHARE: f32 = 0.5;
/// What a query that says all of a file's name adds to the score of its path.
const FILE_NAME_SHARE: f32 = 0.5;
/// What a term counts for in a folder's name, beside 1 in the file's.
const FOLDER_SHARE: f32 = 0.5;
/// The larger this is, the less a name loses by being defined in many places.
const AMBIGUITY_TOLERANCE: f32 = 4.0;
const MAX_DEFINERS: usize = 500;
/// What a definition counts for when the query spells its name otherwise.
const OTHER_SPELLING_SHARE: f32 = 0.6;

pub struct WordScores {
    pub by_chunk: Vec<f32>,
    pub by_file: Vec<f32>,
    /// The share of the query's weight that each chunk holds.
    pub coverage: Vec<f32>,
}

pub fn words(query: &Query, corpus: &Corpus) -> WordScores {
    let chunk_count = corpus.chunks.len();
    let file_count = corpus.files.len();
    let total_length = corpus.lengths.iter().sum::<f32>().max(1.0);
    let query_weight = query.weight();

    let mut by_chunk = vec![0.0; chunk_count];
    let mut by_file = vec![0.0; file_count];
    let mut coverage = vec![0.0; chunk_count];
    for &WeightedTerm { term, weight } in &query.terms {
        let mut count_by_file: HashMap<usize, f32> = HashMap::new();
        for posting in corpus.uses(term) {
            let chunk = posting.chunk();
            let relative_length = corpus.lengths[chunk] * chunk_count as f32 / total_length;
            by_chunk[chunk] += weight * saturated(posting.count(), relative_length);
            coverage[chunk] += weight / query_weight;
            *count_by_file.entry(corpus.file_of[chunk]).or_default() += posting.count();
        }
        for (file, count) in count_by_file {
            let relative_length = corpus.files[file].length * file_count as f32 / total_length;
            by_file[file] += weight * saturated(count * FILE_USE_SHARE, relative_length);
        }
    }
    WordScores { by_chunk: scaled_to_best(by_chunk), by_file: scaled_to_best(by_file), coverage }
}

/// BM25's worth of so many uses in a text of that length against the mean.
fn saturated(count: f32, relative_length: f32) -> f32 {
    count / (count + SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * relative_length))
}

fn scaled_to_best(mut scores: Vec<f32>) -> Vec<f32> {
    let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    for score in &mut scores {
        *score /= best;
    }
    scores
}

/// For each chunk, how much nearer to the query it is than the mean.
pub fn nearness(mut similarities: Vec<f32>) -> Vec<f32> {
    let mean = similarities.iter().sum::<f32>() / similarities.len().max(1) as f32;
    for similarity in &mut similarities {
        *similarity = (*similarity - mean).max(0.0);
    }
    scaled_to_best(similarities)
}

/// For each file, how much of its name the query says, and how much of the query its path says.
pub fn paths(query: &Query, corpus: &Corpus) -> Vec<f32> {
    let score =
        |file: &File| name_in_query(query, file) * FILE_NAME_SHARE + query_in_path(query, file);
    corpus.files.iter().map(score).collect()
}

fn name_in_query(query: &Query, file: &File) -> f32 {
    if query.has_term(file.whole_name) || query.has_name(file.whole_name) {
        return 1.0;
    }
    let said = file.name_words.iter().filter(|word| query.has_term(**word)).count();
    said as f32 / file.name_words.len().max(1) as f32
}

fn query_in_path(query: &Query, file: &File) -> f32 {
    let weight_in_path = |&WeightedTerm { term, weight }: &WeightedTerm| {
        if file.name_words.contains(&term) || file.whole_name == term {
            weight
        } else if file.folder_words.contains(&term) {
            weight * FOLDER_SHARE
        } else {
            0.0
        }
    };
    query.terms.iter().map(weight_in_path).sum::<f32>() / query.weight()
}

/// For each chunk, how surely it defines something that the query names.
pub fn definitions(query: &Query, corpus: &Corpus) -> Vec<f32> {
    let mut scores = vec![0.0_f32; corpus.chunks.len()];
    for name in &query.names {
        let definers = corpus.definers(name.term);
        // A name that many places define, such as `new`, points to none of them.
        let ambiguity = 1.0 + (definers.len() as f32).ln() / AMBIGUITY_TOLERANCE;
        let share = name.share / ambiguity;
        for &chunk in definers.iter().take(MAX_DEFINERS) {
            let best = corpus.chunks[chunk]
                .defines
                .iter()
                .filter(|defined| terms::whole(&defined.name) == name.term)
                .map(|defined| definition_worth(defined, name))
                .fold(0.0, f32::max);
            scores[chunk] = scores[chunk].max(share * best);
        }
    }
    scores
}

fn definition_worth(defined: &Definition, name: &Name) -> f32 {
    let prominence = match defined.role {
        Role::Type => 1.0,
        Role::Function => 0.9,
        Role::Method => 0.6,
        Role::Value => 0.5,
    };
    let is_spelled_alike = name.spelling.is_none_or(|spelling| defined.name == spelling);
    if is_spelled_alike { prominence } else { prominence * OTHER_SPELLING_SHARE }
}
