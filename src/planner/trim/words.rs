//! Lines as words, each in the forms by which lines are compared.

use std::ops::RangeInclusive;

use super::lines::Line;
use crate::digest::Digest;

/// These join the parts of a name, a path or a number.
const JOINERS: &str = "_-./\\@+~%";
/// Progress bars are drawn with these.
const BLOCKS: RangeInclusive<char> = '▀'..='▟';
/// A run of hexadecimal digits this long is a hash.
const MIN_HASH_BYTES: usize = 6;

/// What is left to compare of a name.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Punctuation,
    /// It starts with a digit, and is no time, decimal or version.
    Integer,
    Measurement,
    Capitals,
    Ascii,
    OtherScript,
}

/// Whether a word starts with a capital, and which joiners it has.
#[derive(Clone, Copy)]
pub struct Spelling {
    is_capitalised: bool,
    /// Which of `-`, `_` and `.`, as bits.
    joiners: u8,
    /// Up to two.
    slashes: u8,
}

impl Spelling {
    fn of(word: &str) -> Self {
        let is_capitalised = word.starts_with(char::is_uppercase);
        let mut spelling = Self { is_capitalised, joiners: 0, slashes: 0 };
        for byte in word.bytes() {
            match byte {
                b'-' => spelling.joiners |= 1,
                b'_' => spelling.joiners |= 2,
                b'.' => spelling.joiners |= 4,
                b'/' if spelling.slashes < 2 => spelling.slashes += 1,
                _ => {}
            }
        }
        spelling
    }

    pub fn digest(self) -> Digest {
        Digest::of([self.is_capitalised.into(), self.joiners, self.slashes])
    }
}

#[derive(Clone, Copy)]
pub struct Word {
    pub exact: Digest,
    /// Of the word with its numbers and hashes masked.
    pub masked: Digest,
    /// Its value, if it is a number with at most a unit after it.
    pub amount: Option<f32>,
    pub class: Class,
    pub spelling: Spelling,
    /// It goes from a digit to a letter, as an age or a duration does.
    pub has_unit: bool,
}

/// The words of all lines, in one list.
pub struct Words {
    words: Vec<Word>,
    /// Where each line's words start, and where the last line's end.
    starts: Vec<usize>,
}

impl Words {
    pub fn of(lines: &[Line]) -> Self {
        let mut words = Vec::new();
        let mut starts = vec![0];
        let mut buffer = String::new();
        for line in lines {
            let mut last_integer = None;
            for text in split(&line.text) {
                let mut word = word(text, &mut buffer);
                // Among "7 of 7" and "9/9", the line with "5 of 8" or "5/8" is another shape.
                if word.class == Class::Integer {
                    let is_whole_ratio =
                        text.split_once('/').is_some_and(|(part, all)| part == all);
                    if is_whole_ratio || last_integer == Some(text) {
                        word.masked = word.masked.and(Digest::of("equal"));
                    }
                    last_integer = Some(text);
                }
                words.push(word);
            }
            starts.push(words.len());
        }
        Self { words, starts }
    }

    pub fn of_line(&self, line: usize) -> &[Word] {
        &self.words[self.starts[line]..self.starts[line + 1]]
    }

    /// The word at that position in each of the lines.
    pub fn column(&self, lines: &[usize], position: usize) -> impl Iterator<Item = &Word> + Clone {
        lines.iter().map(move |&line| &self.words[self.starts[line] + position])
    }
}

/// A mark of punctuation is a word of its own, so that `state=up` is three. A bar counts as one mark.
pub fn split(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text =
            text.trim_start_matches(|first: char| first.is_whitespace() || BLOCKS.contains(&first));
        let first = text.chars().next()?;
        let (word, rest) = if is_in_word(first) {
            text.split_at(word_length(text))
        } else {
            (&text[..first.len_utf8()], text.trim_start_matches(first))
        };
        text = rest;
        Some(word)
    })
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || JOINERS.contains(character)
}

/// The colons of `12:30` and `a::b` are inside the word.
fn word_length(text: &str) -> usize {
    let is_inner_colon = |index: usize| {
        let (before, after) = (&text[..index], &text[index + 1..]);
        let is_digit = |character: char| character.is_ascii_digit();
        let is_in_time = before.ends_with(is_digit) && after.starts_with(is_digit);
        is_in_time || before.ends_with(':') || after.starts_with(':')
    };
    let ends_word = |&(index, character): &(usize, char)| match character {
        ':' => !is_inner_colon(index),
        other => !is_in_word(other),
    };
    text.char_indices().find(ends_word).map_or(text.len(), |(index, _)| index)
}

fn word(text: &str, buffer: &mut String) -> Word {
    let exact = Digest::of(text);
    let class = class_of(text);
    let spelling = Spelling::of(text);
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return Word { exact, masked: exact, amount: None, class, spelling, has_unit: false };
    }
    buffer.clear();
    mask(text, buffer);
    let number = text.trim_end_matches(|last: char| last.is_alphabetic() || last == '%');
    let is_number = matches!(class, Class::Integer | Class::Measurement);
    let has_unit = is_number && text.ends_with(char::is_alphabetic);
    Word {
        exact,
        masked: Digest::of(&*buffer),
        amount: number.parse().ok(),
        class,
        spelling,
        has_unit,
    }
}

fn class_of(word: &str) -> Class {
    if word.starts_with(|first: char| first.is_ascii_digit()) {
        if word.contains([':', '.']) { Class::Measurement } else { Class::Integer }
    } else if !word.contains(char::is_alphanumeric) {
        Class::Punctuation
    } else if !word.is_ascii() {
        Class::OtherScript
    } else if word.bytes().all(|byte| byte.is_ascii_uppercase()) {
        Class::Capitals
    } else {
        Class::Ascii
    }
}

/// Writes the word with a 0 for each hash and each run of digits.
fn mask(word: &str, masked: &mut String) {
    let is_separator = |character: char| !character.is_ascii_alphanumeric();
    for piece in word.split_inclusive(is_separator) {
        let part = piece.trim_end_matches(is_separator);
        if is_hash(part) {
            masked.push('0');
            masked.push_str(&piece[part.len()..]);
            continue;
        }
        for character in piece.chars() {
            if !character.is_ascii_digit() {
                masked.push(character);
            } else if !masked.ends_with('0') {
                masked.push('0');
            }
        }
    }
}

/// Long and hexadecimal, or with letters between its digits.
fn is_hash(part: &str) -> bool {
    let is_hexadecimal = part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let digits_and_between = part.trim_matches(|character: char| !character.is_ascii_digit());
    let alternates = digits_and_between.bytes().any(|byte| !byte.is_ascii_digit());
    alternates || (is_hexadecimal && part.len() >= MIN_HASH_BYTES)
}
