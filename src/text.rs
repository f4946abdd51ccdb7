//! Other people's text, made safe to read in and to show.

use std::borrow::Cow;

/// Decodes UTF-8, or UTF-16 with a byte-order mark, as editors on Windows save it.
pub fn decode(bytes: Vec<u8>) -> Option<String> {
    match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8(rest.to_vec()).ok(),
        _ => String::from_utf8(bytes).ok(),
    }
}

/// For a file in which a stray byte, as in a comment, does no harm.
pub fn read_lossy(path: &std::path::Path) -> std::io::Result<String> {
    let bytes = std::fs::read(path)?;
    Ok(decode(bytes.clone()).unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned()))
}

fn decode_utf16(bytes: &[u8], read_unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    if !odd_byte.is_empty() {
        return None;
    }
    let units: Vec<u16> = pairs.iter().copied().map(read_unit).collect();
    String::from_utf16(&units).ok()
}

/// The text with all that could steer a terminal replaced.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if steers_terminal(c) { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// The same with each such character written as JSON escapes it, so that nothing is lost.
pub fn escaped(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if steers_terminal(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

fn steers_terminal(c: char) -> bool {
    let sets_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let breaks_line = matches!(c, '\u{2028}' | '\u{2029}');
    c.is_control() || sets_direction || breaks_line
}

/// At most that many characters, the last an ellipsis if any were dropped.
pub fn clip(text: &str, chars: usize) -> String {
    if text.len() <= chars {
        return text.to_owned();
    }
    match text.chars().nth(chars) {
        Some(_) => text.chars().take(chars - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// At most that many characters, with an ellipsis after the first quarter if any were dropped.
pub fn clip_middle(text: &str, chars: usize) -> String {
    let all = Vec::from_iter(text.chars());
    if all.len() <= chars {
        return text.to_owned();
    }
    let head = chars / 4;
    let tail = chars - head - 1;
    all[..head].iter().chain(&['…']).chain(&all[all.len() - tail..]).collect()
}

/// As "1,234,567".
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// As "1 call" or "1,200 calls".
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(number))
}
