//! Token counts made locally: a rough one for planning, and tiktoken's for rows without usage.

use std::hint::select_unpredictable;

/// The tokeniser is slow on long unbroken runs, so it gets short pieces.
const PIECE_BYTES: usize = 1024;
const MAX_TOKENISED_BYTES: usize = 512 * 1024;

/// Like bytes, of which a run makes tokens of one length.
#[derive(Clone, Copy)]
struct ByteClass {
    id: u8,
    bytes_per_token: u8,
}

const LETTER: ByteClass = ByteClass { id: 0, bytes_per_token: 7 };
const DIGIT: ByteClass = ByteClass { id: 1, bytes_per_token: 3 };
const BLANK: ByteClass = ByteClass { id: 2, bytes_per_token: 24 };
const NON_ASCII: ByteClass = ByteClass { id: 3, bytes_per_token: 4 };
const SYMBOL: ByteClass = ByteClass { id: 4, bytes_per_token: 3 };
const NO_CLASS_ID: u8 = u8::MAX;

static CLASS_OF_BYTE: [ByteClass; 256] = {
    let mut classes = [SYMBOL; 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' => LETTER,
            b'0'..=b'9' => DIGIT,
            b' ' | b'\t' | b'\n' | b'\r' => BLANK,
            0x80.. => NON_ASCII,
            _ => SYMBOL,
        };
        byte += 1;
    }
    classes
};

/// Approximates a byte-pair count from runs of like characters, at hundreds of megabytes a second.
pub fn rough_tokens(text: &[u8]) -> u64 {
    let mut tokens = 0;
    let mut previous_id = NO_CLASS_ID;
    let mut room_in_token = 0;
    let mut after_lone_space = false;
    // With `&` and `|`, and without branches, since no processor can guess where a word ends.
    for &byte in text {
        let ByteClass { id, bytes_per_token } = CLASS_OF_BYTE[usize::from(byte)];
        let starts_token = (id != previous_id) | (room_in_token == 0);
        room_in_token = select_unpredictable(starts_token, bytes_per_token, room_in_token) - 1;
        // A single space joins the word after it, and has been counted already.
        let joins_space = after_lone_space & (id != BLANK.id);
        tokens += u64::from(starts_token & !joins_space);
        after_lone_space = (byte == b' ') & (previous_id != BLANK.id);
        previous_id = id;
    }
    tokens - u64::from(after_lone_space)
}

/// Counts with tiktoken's `o200k_base`, from evenly spread samples once the text is large.
/// Loading the vocabulary takes a moment and tens of megabytes: keep this off the async threads.
pub fn tiktoken_tokens(text: &str) -> u64 {
    let stride = text.len().div_ceil(MAX_TOKENISED_BYTES).max(1);
    let mut sampled_tokens = 0;
    let mut sampled_bytes = 0;
    for piece in pieces(text).step_by(stride) {
        sampled_tokens += tiktoken_rs::o200k_base_singleton().count_ordinary(piece);
        sampled_bytes += piece.len();
    }
    (sampled_tokens as f64 * text.len() as f64 / sampled_bytes.max(1) as f64).round() as u64
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

/// A model's tokens for each of ours, until its reported usage says better.
pub fn assumed_ratio(model: &str) -> f64 {
    let is_older_claude =
        ["-4-5", "-4-6", "-4.5", "-4.6", "claude-3"].iter().any(|part| model.contains(part));
    if is_older_claude {
        1.2
    } else if model.contains("claude") {
        1.45
    } else if model.contains("gemini") {
        1.15
    } else {
        1.0
    }
}
