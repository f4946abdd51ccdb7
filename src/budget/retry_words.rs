//! Keeps out of a refusal the words that would make an agent send the call again.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const WORD_JOINER: &str = "\u{2060}";

static RETRY_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "429|50[0234]|52[49]|rate.?limit|try.again|resource.?exhausted|overloaded|too.many.requests|unavailable|time.?out|timed.out";
    Regex::new(&format!("(?i){words}")).expect("valid pattern")
});

pub fn has_retry_words(text: &str) -> bool {
    RETRY_WORDS.is_match(text)
}

/// Puts `filler` after the first character of each.
pub fn break_up_retry_words(text: &str, filler: &str) -> String {
    let mut text = text.to_owned();
    // Matches may overlap, as in "52429".
    while has_retry_words(&text) {
        let split = |found: &Captures| {
            let (first, rest) = found[0].split_at(found[0].ceil_char_boundary(1));
            format!("{first}{filler}{rest}")
        };
        text = RETRY_WORDS.replace_all(&text, split).into_owned();
    }
    text
}

/// opencode retries an error that holds certain words or digits anywhere, even within an amount.
/// An invisible word joiner hides them from it and leaves the text as it reads.
pub fn without_retry_words(message: &str) -> String {
    break_up_retry_words(message, WORD_JOINER)
}
