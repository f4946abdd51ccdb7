//! The terms of code and of queries: each identifier whole, and each of its words by its stem.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use rust_stemmers::{Algorithm, Stemmer};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The hash of a stem. It is stored.
pub type Term = u32;

const MAX_IDENTIFIER_BYTES: usize = 64;
const MAX_REMEMBERED: usize = 100_000;
/// Chinese, Japanese and Korean characters start here.
const FIRST_UNSPACED: char = '\u{2e80}';

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    runs.filter(|run| {
        let is_too_long = run.len() > MAX_IDENTIFIER_BYTES && run.is_ascii();
        !run.is_empty() && !is_too_long
    })
}

/// `parseHTTPHeader_v2` has the words `parse`, `HTTP`, `Header` and `v2`. In scripts without spaces,
/// each character is a word.
pub fn words(identifier: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for part in identifier.split('_').filter(|part| !part.is_empty()) {
        let chars: Vec<(usize, char)> = part.char_indices().collect();
        let mut start = 0;
        for (index, &[(_, previous), (offset, current)]) in chars.array_windows().enumerate() {
            let next = chars.get(index + 2).map(|&(_, next)| next);
            if starts_word(previous, current, next) {
                words.push(&part[start..offset]);
                start = offset;
            }
        }
        words.push(&part[start..]);
    }
    words
}

fn starts_word(previous: char, current: char, next: Option<char>) -> bool {
    if previous >= FIRST_UNSPACED || current >= FIRST_UNSPACED {
        return true;
    }
    if !current.is_uppercase() {
        return false;
    }
    // In a run of capitals, only one that lower case follows starts a word.
    !previous.is_uppercase() || next.is_some_and(char::is_lowercase)
}

pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(&word.to_lowercase()).into_owned()
}

pub fn term(word: &str) -> Term {
    xxh3_64(stem(word).as_bytes()) as Term
}

/// The term that marks a chunk as defining that name.
pub fn defined(name: Term) -> Term {
    xxh3_64_with_seed(&name.to_le_bytes(), 1) as Term
}

/// The term that marks the first chunk of a file with that word in its name.
pub fn in_file_name(word: Term) -> Term {
    xxh3_64_with_seed(&word.to_le_bytes(), 2) as Term
}

/// The term of a whole identifier, the same in any style of case.
pub fn whole(identifier: &str) -> Term {
    term(&identifier.replace('_', ""))
}

/// Visits the term of each word, and of each identifier of several words.
pub fn each(text: &str, mut visit: impl FnMut(Term)) {
    thread_local!(static KNOWN: RefCell<HashMap<Box<str>, Rc<[Term]>>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if known.len() > MAX_REMEMBERED {
            known.clear();
        }
        for identifier in identifiers(text) {
            let terms = match known.get(identifier) {
                Some(terms) => terms.clone(),
                None => {
                    let terms = terms_of(identifier);
                    known.insert(identifier.into(), terms.clone());
                    terms
                }
            };
            for &term in terms.iter() {
                visit(term);
            }
        }
    });
}

fn terms_of(identifier: &str) -> Rc<[Term]> {
    let mut terms: Vec<Term> = words(identifier).into_iter().map(term).collect();
    if terms.len() > 1 {
        terms.push(whole(identifier));
    }
    terms.into()
}

/// The text as plain words, which is what embedding models know.
pub fn as_prose(text: &str) -> String {
    identifiers(text).flat_map(words).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_in_every_style_and_script() {
        assert_eq!(words("parseHTTPHeader_v2"), ["parse", "HTTP", "Header", "v2"]);
        assert_eq!(words("__größeÄndern__"), ["größe", "Ändern"]);
        assert_eq!(words("注文id"), ["注", "文", "id"]);
        assert_eq!(
            [whole("merge_configs"), term("validated")],
            [whole("MergeConfig"), term("Validation")]
        );
    }
}
