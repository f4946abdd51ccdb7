//! Token counts made locally: a rough one for planning, and tiktoken's for rows without usage.

use base64::Engine;

/// The tokeniser is slow on long unbroken runs, so it gets short pieces.
const PIECE_BYTES: usize = 1024;
const MAX_TOKENISED_BYTES: usize = 512 * 1024;
const UNKNOWN_IMAGE_TOKENS: u64 = 1600;

/// Approximates a byte-pair count from runs of like characters, at hundreds of megabytes a second.
pub fn rough_tokens(text: &[u8]) -> u64 {
    /// Each byte's class, and how many bytes of that class make one token.
    static CLASSES: [(u8, u8); 256] = {
        let (mut classes, mut byte) = ([(0, 0); 256], 0);
        while byte < classes.len() {
            classes[byte] = match byte as u8 {
                b'a'..=b'z' | b'A'..=b'Z' => (0, 7),
                b'0'..=b'9' => (1, 3),
                b' ' | b'\t' | b'\n' | b'\r' => (BLANK, 24),
                0x80.. => (3, 4),
                _ => (4, 3),
            };
            byte += 1;
        }
        classes
    };
    const BLANK: u8 = 2;
    // Without branches, since no processor can guess where a word ends.
    let (mut tokens, mut previous, mut room, mut lone_space) = (0, u8::MAX, 0, false);
    for &byte in text {
        let (class, width) = CLASSES[usize::from(byte)];
        let begins = (class != previous) | (room == 0);
        room = std::hint::select_unpredictable(begins, width, room) - 1;
        // A single space joins the word after it.
        tokens += u64::from(begins & !(lone_space & (class != BLANK)));
        (lone_space, previous) = ((byte == b' ') & (previous != BLANK), class);
    }
    tokens - u64::from(lone_space)
}

/// Counts with tiktoken's `o200k_base`, from evenly spread samples once the text is large.
/// Loading the vocabulary takes a moment and tens of megabytes: keep this off the async threads.
pub fn tiktoken_tokens(mut text: &str) -> u64 {
    let (total, stride) = (text.len(), text.len().div_ceil(MAX_TOKENISED_BYTES));
    let pieces = std::iter::from_fn(|| {
        let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        text = rest;
        (!piece.is_empty()).then_some(piece)
    });
    let (mut tokens, mut bytes) = (0, 0);
    for piece in pieces.step_by(stride.max(1)) {
        tokens += tiktoken_rs::o200k_base_singleton().count_ordinary(piece);
        bytes += piece.len();
    }
    (tokens as f64 * total as f64 / bytes.max(1) as f64).round() as u64
}

/// An image's tokens from its size, given as base64 or a data URL. Providers differ; this is
/// Claude's rule of 28-pixel patches, which lies at the high end.
pub fn image_tokens(encoded: &[u8]) -> u64 {
    let head = &encoded[..encoded.len().min(96 * 1024)];
    let data = memchr::memchr(b',', head).map_or(head, |comma| &head[comma + 1..]);
    let mut data: Vec<u8> =
        data.iter().copied().filter(|b| b.is_ascii_alphanumeric() || b"+/".contains(b)).collect();
    data.truncate(data.len() / 4 * 4);
    let decoded = base64::engine::general_purpose::STANDARD.decode(data).unwrap_or_default();
    imagesize::blob_size(&decoded).map_or(UNKNOWN_IMAGE_TOKENS, |size| {
        (size.width.div_ceil(28) as u64).saturating_mul(size.height.div_ceil(28) as u64).min(4784)
    })
}

/// A model's tokens for each of ours, until its reported usage says better.
pub fn assumed_ratio(model: &str) -> f64 {
    match model {
        _ if ["-4-5", "-4-6", "claude-3"].iter().any(|old| model.contains(old)) => 1.2,
        _ if model.contains("claude") => 1.45,
        _ if model.contains("gemini") => 1.15,
        _ => 1.0,
    }
}
