//! Scores chunks for a query: by their words, by their vectors, and by rules that suit code.

mod query;
mod scores;

use crate::corpus::{Corpus, File};
use crate::prior;
use query::Query;
use scores::WordScores;

/// What each signal adds to a score, beside 1 for a chunk's own words and for a definition.
const VECTORS: f32 = 0.7;
const FILE_WORDS: f32 = 0.6;
const PATH: f32 = 0.9;
/// What a file in a superseded `vN` folder counts for, unless the query names that folder.
const OLD_VERSION_SHARE: f32 = 0.7;
/// What a file's best chunks count for. Its further chunks tell less than another file's first.
const SHARES_WITHIN_FILE: [f32; 4] = [1.0, 0.5, 0.25, 0.125];

/// A chunk is sure if it scores this near the best, and either defines what the query names or
/// holds this share of a query whose words are many and rare enough.
const SURE_OF_BEST: f32 = 0.85;
const SURE_DEFINITION: f32 = 0.45;
const SURE_COVERAGE: f32 = 0.8;
const SURE_TERMS: usize = 3;
const SURE_WEIGHT: f32 = 7.0;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Signals {
    Hybrid,
    Text,
    /// With no ranking rule but one result a file first.
    Vectors,
}

pub struct Ranked {
    pub chunk: usize,
    pub score: f32,
    /// Sure enough to be shown to a model unasked.
    pub confident: bool,
}

/// Best first. `similarities` holds each chunk's nearness to the query's vector, or nothing.
pub fn rank(corpus: &Corpus, text: &str, similarities: Vec<f32>, signals: Signals) -> Vec<Ranked> {
    let scorer = Scorer::new(corpus, text, similarities, signals);
    let mut ranked: Vec<Ranked> =
        corpus.files.iter().flat_map(|file| scorer.best_chunks(file)).collect();
    sort_best_first(&mut ranked);
    let best = ranked.first().map_or(0.0, |first| first.score);
    for found in ranked.iter_mut().take_while(|found| found.score >= best * SURE_OF_BEST) {
        found.confident = scorer.is_confident(found.chunk);
    }
    ranked
}

fn sort_best_first(ranked: &mut [Ranked]) {
    ranked.sort_by(|one, other| other.score.total_cmp(&one.score));
}

/// Adds up the signals for one query.
struct Scorer<'a> {
    corpus: &'a Corpus,
    query: Query<'a>,
    signals: Signals,
    words: WordScores,
    /// By file.
    paths: Vec<f32>,
    /// By chunk.
    definitions: Vec<f32>,
    /// By chunk, or empty without vectors.
    nearness: Vec<f32>,
}

impl<'a> Scorer<'a> {
    fn new(corpus: &'a Corpus, text: &'a str, similarities: Vec<f32>, signals: Signals) -> Self {
        let query = Query::new(text, corpus);
        Self {
            words: scores::words(&query, corpus),
            paths: scores::paths(&query, corpus),
            definitions: scores::definitions(&query, corpus),
            nearness: scores::nearness(similarities),
            corpus,
            query,
            signals,
        }
    }

    fn best_chunks(&self, file: &File) -> Vec<Ranked> {
        let mut ranked = Vec::new();
        for chunk in file.chunks.clone() {
            let score = self.score(chunk);
            if score > 0.0 {
                ranked.push(Ranked { chunk, score, confident: false });
            }
        }
        sort_best_first(&mut ranked);
        ranked.truncate(SHARES_WITHIN_FILE.len());
        for (found, share) in ranked.iter_mut().zip(SHARES_WITHIN_FILE) {
            found.score *= share;
        }
        ranked
    }

    fn score(&self, chunk: usize) -> f32 {
        let nearness = self.nearness.get(chunk).copied().unwrap_or_default();
        if self.signals == Signals::Vectors {
            return nearness;
        }
        let file = self.corpus.file_of[chunk];
        let own = self.words.by_chunk[chunk] + VECTORS * nearness + self.definitions[chunk];
        // Words elsewhere in its file are not enough to make a chunk a result.
        if own + self.paths[file] == 0.0 {
            return 0.0;
        }
        let sum = own + FILE_WORDS * self.words.by_file[file] + PATH * self.paths[file];
        sum * self.prior(&self.corpus.files[file])
    }

    /// The file's prior, given what the query asks for.
    fn prior(&self, file: &File) -> f32 {
        let mut prior = file.prior;
        if self.query.asks_for_secondary_files {
            prior = prior.max(prior::OTHER);
        }
        if let Some(version) = &file.old_version
            && !self.query.has_identifier(version)
        {
            prior *= OLD_VERSION_SHARE;
        }
        prior
    }

    fn is_confident(&self, chunk: usize) -> bool {
        let file = &self.corpus.files[self.corpus.file_of[chunk]];
        let is_named = self.definitions[chunk] >= SURE_DEFINITION || self.query_names(file);
        let is_covering_code = file.prior == prior::CODE && self.covers_query(chunk);
        is_named || is_covering_code
    }

    fn query_names(&self, file: &File) -> bool {
        let name = file.path.rsplit('/').next().unwrap_or_default();
        name.contains('.') && self.query.text.contains(name)
    }

    fn covers_query(&self, chunk: usize) -> bool {
        let coverage = self.words.coverage[chunk];
        self.query.terms.len() >= SURE_TERMS
            && coverage >= SURE_COVERAGE
            && coverage * self.query.weight() >= SURE_WEIGHT
    }
}
