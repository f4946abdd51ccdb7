//! A query's terms, and the names that it may mean.

use crate::store::TermStatistics;
use crate::terms::{self, Term};

const MAX_IDENTIFIERS: usize = 200;
const MAX_SEARCHED_TERMS: usize = 32;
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
pub const CODE_SHARE: f32 = 1.0;
const CAPITALISED_SHARE: f32 = 0.6;
const PLAIN_WORD_SHARE: f32 = 0.1;

pub struct WeightedTerm {
    pub term: Term,
    /// It is of two words that follow each other.
    is_joined: bool,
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
    /// Those of its words.
    pub stems: Vec<String>,
    pub asks_for_secondary_files: bool,
}

impl<'a> Query<'a> {
    /// Its weights are not final until [`Self::weigh`].
    pub fn new(text: &'a str) -> Self {
        let identifiers: Vec<&str> = terms::identifiers(text).take(MAX_IDENTIFIERS).collect();
        let asks_for_secondary_files =
            identifiers.iter().any(|word| SECONDARY_WORDS.contains(&word.to_lowercase().as_str()));
        let mut query = Self {
            text,
            terms: Vec::new(),
            names: Vec::new(),
            stems: Vec::new(),
            asks_for_secondary_files,
        };
        for (index, &identifier) in identifiers.iter().enumerate() {
            if identifiers.len() > 1 && is_filler(identifier) {
                continue;
            }
            terms::each(identifier, |term| query.add_term(term, false));
            query.stems.extend(terms::words(identifier).into_iter().map(terms::stem));
            let share = name_share(text, &identifiers, index);
            query.names.push(Name {
                spelling: Some(identifier),
                term: terms::whole(identifier),
                share,
            });

            // "session manager" may be spelled `SessionManager`.
            let Some(next) = identifiers.get(index + 1) else { continue };
            let joined = terms::whole(&format!("{identifier}{next}"));
            query.add_term(joined, true);
            query.names.push(Name { spelling: None, term: joined, share: JOINED_SHARE });
        }
        query
    }

    fn add_term(&mut self, term: Term, is_joined: bool) {
        if !self.has_term(term) {
            self.terms.push(WeightedTerm { term, is_joined, weight: 1.0 });
        }
    }

    /// The marks of the chunks that define its names, where those are not plain words.
    fn definition_marks(&self) -> impl Iterator<Item = Term> {
        let meant = self.names.iter().filter(|name| name.share > PLAIN_WORD_SHARE);
        meant.map(|name| terms::defined(name.term))
    }

    /// Those whose frequency its scores depend on.
    pub fn terms_to_count(&self) -> impl Iterator<Item = Term> {
        let of_definitions = self.names.iter().map(|name| terms::defined(name.term));
        self.terms.iter().map(|weighted| weighted.term).chain(of_definitions)
    }

    /// Those that the full-text index is searched for. Of a long text, only the rarest words count.
    pub fn terms_to_search(&self, statistics: &TermStatistics) -> Vec<Term> {
        let holders = |term: &Term| statistics.holders.get(term).copied().unwrap_or_default();
        let mut words = Vec::from_iter(self.terms.iter().map(|weighted| weighted.term));
        words.sort_by_key(holders);
        // The newest rows may hold a term that the index does not.
        let unknown = words.partition_point(|term| holders(term) == 0);
        words.truncate(unknown + MAX_SEARCHED_TERMS);
        let in_file_names = Vec::from_iter(words.iter().copied().map(terms::in_file_name));
        words.into_iter().chain(in_file_names).chain(self.definition_marks()).collect()
    }

    /// Weighs each term by BM25's inverse document frequency, and drops the joined ones that no code has.
    pub fn weigh(&mut self, statistics: &TermStatistics) {
        let holders =
            |term: Term| statistics.holders.get(&term).copied().unwrap_or_default() as f32;
        self.terms.retain(|weighted| !weighted.is_joined || holders(weighted.term) > 0.0);
        for weighted in &mut self.terms {
            let holders = holders(weighted.term);
            let others = (statistics.chunks as f32 - holders).max(0.0);
            let share = if weighted.is_joined { JOINED_SHARE } else { 1.0 };
            weighted.weight = share * (1.0 + (others + 0.5) / (holders + 0.5)).ln();
        }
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

    /// Whether it has the file's whole name, with its extension.
    pub fn mentions(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let stands_alone = |(at, _): (usize, &str)| {
            !self.text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
        };
        name.contains('.') && self.text.match_indices(name).any(stands_alone)
    }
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
