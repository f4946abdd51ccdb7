//! Scores chunks for a query: by their words, by their vectors, and by rules that suit code.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::chunk::{self, Role};
use crate::corpus::Corpus;
use crate::terms::{self, Term};

/// What each signal adds to a score, beside 1 for a chunk's own words and for a definition.
const VECTORS: f32 = 0.7;
const FILE_WORDS: f32 = 0.6;
const PATH: f32 = 0.9;
/// What two of the query's words count for when the code writes them as one.
const JOINED_SHARE: f32 = 0.45;
/// BM25's `k1` and `b`.
const SATURATION: f32 = 2.0;
const LENGTH_EFFECT: f32 = 0.35;
/// A chunk is sure if it scores this near the best, and either defines what the query names or
/// holds this share of a query whose words are rare enough.
const SURE_OF_BEST: f32 = 0.85;
const SURE_COVERAGE: f32 = 0.8;
const SURE_WEIGHT: f32 = 7.0;
const MAX_QUERY_IDENTIFIERS: usize = 200;
const FILLER: &str = "a about after all also an and any are as at be before between but by can could do does each for from has have how i if in into is it its \
    like me my need not of on or our please should so some than that the their them then there these this to up us using via want was we what when where which while who why will with would you your";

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

/// How likely a file is to be the one that is meant, by its path alone.
pub fn prior(path: &str) -> f32 {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        let folders = r"(?i:(^|/)_*(tests?|testing|testdata|specs?|fixtures|mocks|e2e|examples?|samples|benches|benchmarks?|vendor|third_?party|deprecated|legacy|compat)_*/)";
        Regex::new(&format!(r"{folders}|(^|/)(test_|conftest)|[._-](tests?|spec|bench)\.|[a-z](Tests?|Spec)\.|(^|/)tests?\.")).expect("valid pattern")
    });
    match () {
        () if ASIDE.is_match(path) => 0.5,
        () if chunk::is_document(path) || path.ends_with(".d.ts") || path.ends_with(".pyi") => 0.65,
        () if chunk::is_code(path) => 1.0,
        () => 0.85,
    }
}

struct Query<'a> {
    /// Each term with its weight: its rarity among chunks.
    terms: Vec<(Term, f32)>,
    /// Identifiers, and runs of words joined, that could name a definition. The share says how surely.
    names: Vec<(&'a str, Term, f32)>,
    asks_for_tests: bool,
}

fn rarity(uses: usize, among: usize) -> f32 {
    (1.0 + (among as f32 - uses as f32 + 0.5) / (uses as f32 + 0.5)).ln()
}

impl<'a> Query<'a> {
    fn new(text: &'a str, corpus: &Corpus) -> Self {
        let all: Vec<&str> = terms::identifiers(text).take(MAX_QUERY_IDENTIFIERS).collect();
        let is_filler = |word: &str| {
            all.len() > 1 && FILLER.split(' ').any(|filler| filler.eq_ignore_ascii_case(word))
        };
        let (mut seen, mut query) =
            (HashSet::new(), Self { terms: Vec::new(), names: Vec::new(), asks_for_tests: false });
        let mut add =
            |term: Term, share: f32| {
                query.terms.extend(seen.insert(term).then(|| {
                    (term, share * rarity(corpus.uses(term).count(), corpus.chunks.len()))
                }))
            };
        let mut names = Vec::new();
        for (at, identifier) in
            all.iter().enumerate().filter(|(_, identifier)| !is_filler(identifier))
        {
            terms::each(identifier, |term| add(term, 1.0));
            let is_code = terms::words(identifier).len() > 1
                || identifier.starts_with('_')
                || [format!("`{identifier}"), format!("{identifier}(")]
                    .iter()
                    .any(|marked| text.contains(marked));
            let is_proper = at > 0
                && identifier.starts_with(char::is_uppercase)
                && !identifier.chars().all(char::is_uppercase);
            let is_only = !text.trim().contains(' ') && at + 1 == all.len();
            names.push((
                *identifier,
                terms::whole(identifier),
                if is_only {
                    2.0
                } else if is_code {
                    1.0
                } else if is_proper {
                    0.6
                } else {
                    0.1
                },
            ));
            // "session manager" may be spelled `SessionManager`.
            if let Some(joined) = all
                .get(at + 1)
                .map(|next| terms::whole(&format!("{identifier}{next}")))
                .filter(|joined| corpus.uses(*joined).next().is_some())
            {
                add(joined, JOINED_SHARE);
                names.push(("", joined, JOINED_SHARE));
            }
        }
        query.names = names;
        query.asks_for_tests = all.iter().any(|word| {
            ["test", "tests", "example", "examples", "docs"].contains(&word.to_lowercase().as_str())
        });
        query
    }

    fn weight(&self) -> f32 {
        self.terms.iter().map(|(_, weight)| weight).sum::<f32>().max(f32::MIN_POSITIVE)
    }
}

/// BM25's worth of so many uses in a text of that length against the mean.
fn saturated(count: f32, relative_length: f32) -> f32 {
    count / (count + SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * relative_length))
}

fn scaled_to_best(mut scores: Vec<f32>) -> Vec<f32> {
    let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    scores.iter_mut().for_each(|score| *score /= best);
    scores
}

/// The words' scores for each chunk and each file, and the share of the query that each chunk holds.
fn word_scores(query: &Query, corpus: &Corpus) -> (Vec<f32>, Vec<f32>, Vec<f32>) {
    let (chunks, files, total) =
        (corpus.chunks.len(), corpus.files.len(), corpus.lengths.iter().sum::<f32>().max(1.0));
    let (mut by_chunk, mut by_file, mut coverage) =
        (vec![0.0; chunks], vec![0.0; files], vec![0.0; chunks]);
    let whole = query.weight();
    for &(term, weight) in &query.terms {
        let mut in_files: HashMap<usize, f32> = HashMap::new();
        for (chunk, count) in corpus.uses(term) {
            by_chunk[chunk] +=
                weight * saturated(count, corpus.lengths[chunk] * chunks as f32 / total);
            coverage[chunk] += weight / whole;
            *in_files.entry(corpus.file_of[chunk]).or_default() += count;
        }
        for (file, count) in in_files {
            by_file[file] +=
                weight * saturated(count / 2.0, corpus.files[file].length * files as f32 / total);
        }
    }
    (scaled_to_best(by_chunk), scaled_to_best(by_file), coverage)
}

/// How much of each file's name the query says, and how much of the query its path says.
fn path_scores(query: &Query, corpus: &Corpus) -> Vec<f32> {
    let weight_of = |term: &Term| {
        query.terms.iter().find(|(known, _)| known == term).map(|(_, weight)| *weight)
    };
    let score = |file: &crate::corpus::File| {
        let is_named = weight_of(&file.whole_name).is_some()
            || query.names.iter().any(|(_, name, _)| *name == file.whole_name);
        let said = if is_named {
            1.0
        } else {
            file.name.iter().filter_map(weight_of).count() as f32 / file.name.len().max(1) as f32
        };
        let in_path = |(term, weight): &(Term, f32)| match () {
            () if file.name.contains(term) || file.whole_name == *term => *weight,
            () if file.folders.contains(term) => weight / 2.0,
            () => 0.0,
        };
        said / 2.0 + query.terms.iter().map(in_path).sum::<f32>() / query.weight()
    };
    corpus.files.iter().map(score).collect()
}

/// For each chunk, how surely it defines something that the query names.
fn definition_scores(query: &Query, corpus: &Corpus) -> Vec<f32> {
    let mut scores = vec![0.0_f32; corpus.chunks.len()];
    for &(spelling, name, share) in &query.names {
        let definers = corpus.definers(name);
        // A name that many places define, such as `new`, points to none of them.
        let share = share / (1.0 + (definers.len() as f32).ln() / 4.0);
        for &chunk in definers.iter().take(500) {
            let own = corpus.chunks[chunk]
                .defines
                .iter()
                .filter(|defined| terms::whole(&defined.name) == name);
            let worth = own.map(|defined| {
                let prominence = match defined.role {
                    Role::Type => 1.0,
                    Role::Function => 0.9,
                    Role::Method => 0.6,
                    Role::Value => 0.5,
                };
                prominence * if spelling.is_empty() || defined.name == spelling { 1.0 } else { 0.6 }
            });
            scores[chunk] = scores[chunk].max(share * worth.fold(0.0, f32::max));
        }
    }
    scores
}

/// Best first. `similarities` holds each chunk's nearness to the query's vector, or nothing.
pub fn rank(
    corpus: &Corpus,
    text: &str,
    mut similarities: Vec<f32>,
    signals: Signals,
) -> Vec<Ranked> {
    let query = Query::new(text, corpus);
    let ((words, file_words, coverage), paths, definitions) = (
        word_scores(&query, corpus),
        path_scores(&query, corpus),
        definition_scores(&query, corpus),
    );
    let typical = similarities.iter().sum::<f32>() / similarities.len().max(1) as f32;
    similarities.iter_mut().for_each(|similarity| *similarity = (*similarity - typical).max(0.0));
    let nearness = scaled_to_best(similarities);
    let score = |chunk: usize| {
        let (file, near) =
            (corpus.file_of[chunk], nearness.get(chunk).copied().unwrap_or_default());
        let own = words[chunk] + VECTORS * near + definitions[chunk];
        let prior = if query.asks_for_tests {
            corpus.files[file].prior.max(0.85)
        } else {
            corpus.files[file].prior
        };
        let is_asked_for = |version: &String| terms::identifiers(text).any(|word| word == version);
        let prior = prior
            * if corpus.files[file]
                .old_version
                .as_ref()
                .is_some_and(|version| !is_asked_for(version))
            {
                0.7
            } else {
                1.0
            };
        match signals {
            Signals::Vectors => near,
            _ if own + paths[file] == 0.0 => 0.0,
            _ => (own + FILE_WORDS * file_words[file] + PATH * paths[file]) * prior,
        }
    };
    let is_confident = |chunk: usize| {
        let file = corpus.file_of[chunk];
        let is_named = definitions[chunk] >= 0.45
            || corpus.files[file]
                .path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.contains('.') && text.contains(name));
        is_named
            || query.terms.len() >= 3
                && coverage[chunk] >= SURE_COVERAGE
                && coverage[chunk] * query.weight() >= SURE_WEIGHT
                && corpus.files[file].prior == 1.0
    };

    let mut ranked = Vec::new();
    for file in &corpus.files {
        let mut own: Vec<(usize, f32)> = file
            .chunks
            .clone()
            .map(|chunk| (chunk, score(chunk)))
            .filter(|(_, score)| *score > 0.0)
            .collect();
        own.sort_by(|one, other| other.1.total_cmp(&one.1));
        // A file's further chunks tell less than another file's first.
        let discounted = own
            .into_iter()
            .zip(std::iter::successors(Some(1.0), |discount| Some(discount / 2.0)))
            .take(4);
        ranked.extend(discounted.map(|((chunk, score), discount)| Ranked {
            chunk,
            score: score * discount,
            confident: false,
        }));
    }
    ranked.sort_by(|one, other| other.score.total_cmp(&one.score));
    let best = ranked.first().map_or(0.0, |first| first.score);
    ranked
        .iter_mut()
        .take_while(|found| found.score >= best * SURE_OF_BEST)
        .for_each(|found| found.confident = is_confident(found.chunk));
    ranked
}
