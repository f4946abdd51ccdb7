//! Token counts made locally: a rough one for planning, and tiktoken's for rows without usage.

use std::hint::select_unpredictable;

use base64::Engine;

/// The tokeniser is slow on long unbroken runs, so it gets short pieces.
const PIECE_BYTES: usize = 1024;
const MAX_TOKENISED_BYTES: usize = 512 * 1024;

/// An image's size is looked for in this much of its encoding.
const IMAGE_HEAD_BYTES: usize = 96 * 1024;
const PATCH_PIXELS: usize = 28;
const MAX_IMAGE_TOKENS: u64 = 4784;
const UNKNOWN_IMAGE_TOKENS: u64 = 1600;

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

/// An image's tokens from its size, given as base64 or a data URL. Providers differ; this is
/// Claude's rule of 28-pixel patches, which lies at the high end.
pub fn image_tokens(encoded: &[u8]) -> u64 {
    let Ok(size) = imagesize::blob_size(&decode_head(encoded)) else {
        return UNKNOWN_IMAGE_TOKENS;
    };
    let columns = size.width.div_ceil(PATCH_PIXELS) as u64;
    let rows = size.height.div_ceil(PATCH_PIXELS) as u64;
    columns.saturating_mul(rows).min(MAX_IMAGE_TOKENS)
}

/// The first bytes of an image, or none if they cannot be decoded.
fn decode_head(encoded: &[u8]) -> Vec<u8> {
    let head = &encoded[..encoded.len().min(IMAGE_HEAD_BYTES)];
    let data = memchr::memchr(b',', head).map_or(head, |comma| &head[comma + 1..]);
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let mut digits: Vec<u8> = data.iter().copied().filter(is_base64).collect();
    // Whole groups of four need no padding.
    digits.truncate(digits.len() / 4 * 4);
    base64::engine::general_purpose::STANDARD.decode(digits).unwrap_or_default()
}

/// A model's tokens for each of ours, until its reported usage says better.
pub fn assumed_ratio(model: &str) -> f64 {
    let is_older_claude = ["-4-5", "-4-6", "claude-3"].iter().any(|part| model.contains(part));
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
