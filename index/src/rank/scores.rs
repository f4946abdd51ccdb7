//! Each signal's scores, in the order of the candidates' chunks or files.

use super::candidates::{Candidates, File};
use super::query::{Name, Query, WeightedTerm};
use crate::chunk::{Chunk, Definition, Role};
use crate::embed::dot;
use crate::terms;

/// BM25's `k1` and `b`.
const SATURATION: f32 = 2.0;
const LENGTH_EFFECT: f32 = 0.35;
/// What a use of a term counts for in a whole file, beside 1 in a chunk.
const FILE_USE_SHARE: f32 = 0.5;
/// What a query that says all of a file's name adds to the score of its path.
const FILE_NAME_SHARE: f32 = 0.5;
/// What a word of that name counts for if it only begins or holds one of the query's.
const PARTIAL_WORD_SHARE: f32 = 1.1;
const MIN_PREFIX_BYTES: usize = 4;
const MIN_INNER_BYTES: usize = 5;
/// What a term counts for in a folder's name, beside 1 in the file's.
const FOLDER_SHARE: f32 = 0.5;
/// The larger this is, the less a name loses by being defined in many places.
const AMBIGUITY_TOLERANCE: f32 = 4.0;
/// What a definition counts for when the query spells its name otherwise.
const OTHER_SPELLING_SHARE: f32 = 0.6;

/// BM25 for each chunk. LanceDB's own has fixed parameters, which suit prose better than code.
pub fn chunk_words(query: &Query, candidates: &Candidates) -> Vec<f32> {
    let statistics = &candidates.statistics;
    let mean_length = (statistics.length as f32 / statistics.chunks.max(1) as f32).max(1.0);
    let score = |chunk: &Chunk| {
        bm25(query, chunk.length() as f32 / mean_length, |term| chunk.count_of(term))
    };
    scaled_to_best(candidates.chunks.iter().map(score).collect())
}

/// BM25 for each file, by those of its chunks that are among the candidates.
pub fn file_words(query: &Query, candidates: &Candidates) -> Vec<f32> {
    let score = |file: &File| {
        let chunks = &candidates.chunks[file.chunks.clone()];
        let count_of =
            |term| FILE_USE_SHARE * chunks.iter().map(|chunk| chunk.count_of(term)).sum::<f32>();
        bm25(query, file.relative_length, count_of)
    };
    scaled_to_best(candidates.files.iter().map(score).collect())
}

/// `relative_length` is the text's against the mean.
fn bm25(query: &Query, relative_length: f32, count_of: impl Fn(terms::Term) -> f32) -> f32 {
    let half_worth_at = SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * relative_length);
    let worth = |weighted: &WeightedTerm| {
        let count = count_of(weighted.term);
        weighted.weight * count / (count + half_worth_at)
    };
    query.terms.iter().map(worth).sum()
}

fn scaled_to_best(mut scores: Vec<f32>) -> Vec<f32> {
    let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    for score in &mut scores {
        *score /= best;
    }
    scores
}

/// For each chunk, how much nearer to the vector it is than the farthest of those that are near at all.
pub fn nearness(vector: Option<&[f32]>, candidates: &Candidates) -> Vec<f32> {
    let similarity =
        |chunk: &Chunk| vector.map_or(0.0, |vector| dot(&chunk.vector, vector).max(0.0));
    let similarities = Vec::from_iter(candidates.chunks.iter().map(similarity));
    let is_lone = similarities.len() == 1;
    let farthest = if is_lone { 0.0 } else { similarities.iter().copied().fold(1.0, f32::min) };
    scaled_to_best(similarities.iter().map(|similarity| similarity - farthest).collect())
}

/// How much of the file's name the query says, and how much of the query its path says.
pub fn path(query: &Query, file: &File) -> f32 {
    name_in_query(query, file) * FILE_NAME_SHARE + query_in_path(query, file)
}

fn name_in_query(query: &Query, File { name, .. }: &File) -> f32 {
    if name.repeats_folder {
        return 0.0;
    }
    if query.has_term(name.whole) || query.has_name(name.whole) {
        return 1.0;
    }
    let worth = |(stem, word): (&String, &terms::Term)| {
        if query.has_term(*word) {
            1.0
        } else if query.stems.iter().any(|said| is_partly(stem, said)) {
            PARTIAL_WORD_SHARE
        } else {
            0.0
        }
    };
    name.stems.iter().zip(&name.words).map(worth).sum::<f32>() / name.words.len().max(1) as f32
}

/// Files are named by short forms and by words run together: `auth`, `routergroup`.
fn is_partly(in_name: &str, said: &str) -> bool {
    let is_long_enough = in_name.len().min(said.len()) >= MIN_PREFIX_BYTES;
    let shares_start = said.starts_with(in_name) || in_name.starts_with(said);
    is_long_enough && shares_start || said.len() >= MIN_INNER_BYTES && in_name.contains(said)
}

fn query_in_path(query: &Query, File { name, .. }: &File) -> f32 {
    let weight_in_path = |&WeightedTerm { term, weight, .. }: &WeightedTerm| {
        if name.words.contains(&term) || name.whole == term {
            weight
        } else if name.folder_words.contains(&term) {
            weight * FOLDER_SHARE
        } else {
            0.0
        }
    };
    query.terms.iter().map(weight_in_path).sum::<f32>() / query.weight()
}

/// How surely the chunk defines something that the query names.
pub fn definition(query: &Query, chunk: &Chunk, candidates: &Candidates) -> f32 {
    let worth = |name: &Name| {
        let mark = terms::defined(name.term);
        if chunk.count_of(mark) == 0.0 {
            return 0.0;
        }
        // A name that many places define, such as `new`, points to none of them.
        let definers = candidates.statistics.holders[&mark] as f32;
        let ambiguity = 1.0 + definers.ln() / AMBIGUITY_TOLERANCE;
        let defined =
            chunk.defines.iter().filter(|defined| terms::whole(&defined.name) == name.term);
        name.share / ambiguity
            * defined.map(|defined| definition_worth(defined, name)).fold(0.0, f32::max)
    };
    query.names.iter().map(worth).fold(0.0, f32::max)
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
