//! JSON string escapes.

use std::borrow::Cow;

/// The length of `\u0041`.
pub(super) const UNICODE_ESCAPE_BYTES: usize = 6;
const SHORT_BYTES: usize = 32;

/// The text as a JSON string, quotes included.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Decodes what stands between a string's quotes. Anything undecodable becomes U+FFFD.
#[inline]
pub fn unescape(raw: &[u8]) -> Cow<'_, str> {
    // Nearly all strings that are read are roles, types and ids.
    let is_plain = |byte: &u8| byte.is_ascii() && *byte != b'\\';
    if raw.len() <= SHORT_BYTES && raw.iter().all(is_plain) {
        // SAFETY: ASCII is UTF-8.
        return unsafe { std::str::from_utf8_unchecked(raw) }.into();
    }
    unescape_any(raw)
}

fn unescape_any(mut raw: &[u8]) -> Cow<'_, str> {
    if memchr::memchr(b'\\', raw).is_none() {
        // The strict check is the faster one, so it goes first.
        return std::str::from_utf8(raw).map_or_else(|_| String::from_utf8_lossy(raw), Cow::from);
    }
    let mut text = Vec::with_capacity(raw.len());
    while let Some(backslash) = memchr::memchr(b'\\', raw) {
        text.extend_from_slice(&raw[..backslash]);
        let (decoded, length) = escape(&raw[backslash..]);
        text.extend_from_slice(decoded.encode_utf8(&mut [0; 4]).as_bytes());
        raw = &raw[backslash + length..];
    }
    text.extend_from_slice(raw);
    String::from_utf8(text)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
        .into()
}

/// Turns offsets in a string's text into offsets in what stands between its quotes, which is UTF-8.
pub struct RawOffsets<'a> {
    raw: &'a [u8],
    in_raw: usize,
    in_text: usize,
}

impl<'a> RawOffsets<'a> {
    pub fn new(raw: &'a str) -> Self {
        Self { raw: raw.as_bytes(), in_raw: 0, in_text: 0 }
    }

    /// Offsets must be asked for in rising order.
    pub fn of(&mut self, offset: usize) -> usize {
        while self.in_text < offset {
            let rest = &self.raw[self.in_raw..];
            if rest[0] == b'\\' {
                let (decoded, length) = escape(rest);
                self.in_text += decoded.len_utf8();
                self.in_raw += length;
            } else {
                self.in_text += 1;
                self.in_raw += 1;
            }
        }
        self.in_raw
    }
}

/// The character that the escape at the start stands for, and the escape's length.
fn escape(raw: &[u8]) -> (char, usize) {
    match raw.get(1) {
        Some(b'n') => ('\n', 2),
        Some(b't') => ('\t', 2),
        Some(b'r') => ('\r', 2),
        Some(b'b') => ('\u{8}', 2),
        Some(b'f') => ('\u{c}', 2),
        Some(&plain @ (b'"' | b'\\' | b'/')) => (plain.into(), 2),
        _ => unicode_escape(raw),
    }
}

/// As [`escape`], for one `\u` escape or for two that make a surrogate pair.
fn unicode_escape(raw: &[u8]) -> (char, usize) {
    let character = |code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
    let first = code_unit(raw);
    let second = raw.get(UNICODE_ESCAPE_BYTES..).and_then(code_unit);
    match (first, second) {
        (Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000)) => {
            let code = 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
            (character(code), 2 * UNICODE_ESCAPE_BYTES)
        }
        (Some(unit), _) => (character(unit), UNICODE_ESCAPE_BYTES),
        (None, _) => (char::REPLACEMENT_CHARACTER, 1),
    }
}

fn code_unit(raw: &[u8]) -> Option<u32> {
    let digits = raw.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |sum, &digit| Some(sum * 16 + char::from(digit).to_digit(16)?))
}
