//! The terms of code and of queries: each identifier whole, and each of its words by its stem.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use rust_stemmers::{Algorithm, Stemmer};
use xxhash_rust::xxh3::xxh3_64;

/// The hash of a stem. It is stored.
pub type Term = u32;

const MAX_IDENTIFIER_BYTES: usize = 64;
const MAX_REMEMBERED: usize = 100_000;

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    runs.filter(|run| !run.is_empty() && (run.len() <= MAX_IDENTIFIER_BYTES || !run.is_ascii()))
}

/// `parseHTTPHeader_v2` has the words `parse`, `HTTP`, `Header` and `v2`. In scripts without spaces,
/// each character is a word.
pub fn words(identifier: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for part in identifier.split('_').filter(|part| !part.is_empty()) {
        let (chars, mut start): (Vec<(usize, char)>, usize) = (part.char_indices().collect(), 0);
        for (at, [(_, before), (offset, this)]) in chars.array_windows().enumerate() {
            let starts_lower = chars.get(at + 2).is_some_and(|(_, next)| next.is_lowercase());
            if this.is_uppercase() && (!before.is_uppercase() || starts_lower)
                || *this.max(before) >= '\u{2e80}'
            {
                words.push(&part[start..*offset]);
                start = *offset;
            }
        }
        words.push(&part[start..]);
    }
    words
}

pub fn term(word: &str) -> Term {
    xxh3_64(Stemmer::create(Algorithm::English).stem(&word.to_lowercase()).as_bytes()) as Term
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
            let terms = known.get(identifier).cloned().unwrap_or_else(|| {
                let words = words(identifier);
                let terms: Rc<[Term]> = words
                    .iter()
                    .map(|word| term(word))
                    .chain((words.len() > 1).then(|| whole(identifier)))
                    .collect();
                known.insert(identifier.into(), terms.clone());
                terms
            });
            terms.iter().copied().for_each(&mut visit);
        }
    });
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
