//! A query's terms, and the names that it may mean.

use std::collections::HashSet;

use crate::corpus::Corpus;
use crate::terms::{self, Term};

const MAX_IDENTIFIERS: usize = 200;
const FILLER: &str = "a about after all also an and any are as at be before between but by can \
    could do does each for from has have how i if in into is it its like me my need not of on or \
    our please should so some than that the their them then there these this to up us using via \
    want was we what when where which while who why will with would you your";
/// A query with one of these words may well mean a test, an example or a document.
const SECONDARY_WORDS: [&str; 5] = ["test", "tests", "example", "examples", "docs"];

/// What two of the query's words count for when the code writes them as one.
const JOINED_SHARE: f32 = 0.45;
/// How surely an identifier names a definition, by how the query writes it.
const ALONE_SHARE: f32 = 2.0;
const CODE_SHARE: f32 = 1.0;
const CAPITALISED_SHARE: f32 = 0.6;
const PLAIN_WORD_SHARE: f32 = 0.1;

pub struct WeightedTerm {
    pub term: Term,
    /// Grows with its rarity among chunks.
    pub weight: f32,
}

/// An identifier, or two that are joined, that could name a definition.
pub struct Name<'a> {
    /// `None` if it is joined, and so could be spelled in any style.
    pub spelling: Option<&'a str>,
    pub term: Term,
    /// How surely it is meant as a name.
    pub share: f32,
}

pub struct Query<'a> {
    pub text: &'a str,
    pub terms: Vec<WeightedTerm>,
    pub names: Vec<Name<'a>>,
    pub asks_for_secondary_files: bool,
}

impl<'a> Query<'a> {
    pub fn new(text: &'a str, corpus: &Corpus) -> Self {
        let identifiers: Vec<&str> = terms::identifiers(text).take(MAX_IDENTIFIERS).collect();
        let mut weighted = WeightedTerms::default();
        let mut names = Vec::new();
        for (index, &identifier) in identifiers.iter().enumerate() {
            if identifiers.len() > 1 && is_filler(identifier) {
                continue;
            }
            terms::each(identifier, |term| weighted.add(term, 1.0, corpus));
            names.push(Name {
                spelling: Some(identifier),
                term: terms::whole(identifier),
                share: name_share(text, &identifiers, index),
            });

            // "session manager" may be spelled `SessionManager`.
            let Some(next) = identifiers.get(index + 1) else { continue };
            let joined = terms::whole(&format!("{identifier}{next}"));
            if corpus.uses(joined).next().is_some() {
                weighted.add(joined, JOINED_SHARE, corpus);
                names.push(Name { spelling: None, term: joined, share: JOINED_SHARE });
            }
        }
        let asks_for_secondary_files =
            identifiers.iter().any(|word| SECONDARY_WORDS.contains(&word.to_lowercase().as_str()));
        Self { text, terms: weighted.terms, names, asks_for_secondary_files }
    }

    /// Never zero, so that it can divide.
    pub fn weight(&self) -> f32 {
        self.terms.iter().map(|weighted| weighted.weight).sum::<f32>().max(f32::MIN_POSITIVE)
    }

    pub fn has_term(&self, term: Term) -> bool {
        self.terms.iter().any(|weighted| weighted.term == term)
    }

    pub fn has_name(&self, term: Term) -> bool {
        self.names.iter().any(|name| name.term == term)
    }

    pub fn has_identifier(&self, wanted: &str) -> bool {
        terms::identifiers(self.text).any(|identifier| identifier == wanted)
    }
}

/// Each term once, with the share that it first came with.
#[derive(Default)]
struct WeightedTerms {
    terms: Vec<WeightedTerm>,
    seen: HashSet<Term>,
}

impl WeightedTerms {
    fn add(&mut self, term: Term, share: f32, corpus: &Corpus) {
        if self.seen.insert(term) {
            self.terms.push(WeightedTerm { term, weight: share * rarity(term, corpus) });
        }
    }
}

/// BM25's inverse document frequency.
fn rarity(term: Term, corpus: &Corpus) -> f32 {
    let uses = corpus.uses(term).count() as f32;
    let chunks = corpus.chunks.len() as f32;
    (1.0 + (chunks - uses + 0.5) / (uses + 0.5)).ln()
}

fn is_filler(word: &str) -> bool {
    FILLER.split(' ').any(|filler| filler.eq_ignore_ascii_case(word))
}

fn name_share(text: &str, identifiers: &[&str], index: usize) -> f32 {
    let identifier = identifiers[index];
    let is_last = index + 1 == identifiers.len();
    let stands_alone = is_last && !text.trim().contains(' ');
    let is_capitalised =
        identifier.starts_with(char::is_uppercase) && !identifier.chars().all(char::is_uppercase);
    if stands_alone {
        ALONE_SHARE
    } else if is_written_as_code(identifier, text) {
        CODE_SHARE
    } else if is_capitalised && index > 0 {
        CAPITALISED_SHARE
    } else {
        PLAIN_WORD_SHARE
    }
}

fn is_written_as_code(identifier: &str, text: &str) -> bool {
    terms::words(identifier).len() > 1
        || identifier.starts_with('_')
        || text.contains(&format!("`{identifier}"))
        || text.contains(&format!("{identifier}("))
}
