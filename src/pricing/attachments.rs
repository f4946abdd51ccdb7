//! The rough tokens of pictures and documents, which go by their pixels and pages.

use std::io::Read;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use flate2::read::ZlibDecoder;
use regex::bytes::Regex;

use super::estimate::rough_tokens;

/// A picture has a token for each square with a side of so many pixels, within its provider's bounds.
const PATCH_PIXELS: usize = 28;
/// For an attachment that is only named, or of a kind that we cannot measure.
const UNKNOWN_TOKENS: u64 = 1600;
/// A PDF whose pages cannot be counted, such as an encrypted one, goes by its size.
const BYTES_PER_UNKNOWN_PAGE: usize = 8 << 10;
const MAX_UNKNOWN_PAGES: usize = 100;
/// A PDF may come from anywhere, so only this much of it is ever unpacked.
const MAX_UNPACKED_BYTES: u64 = 16 << 20;
/// A data URL says what it holds within this many bytes.
const MAX_URL_HEAD_BYTES: usize = 256;
/// A shorter run of base64 is no attachment.
const MIN_ENCODED_BYTES: usize = 1024;

/// How a provider counts, at the high end of its models.
#[derive(Clone, Copy, Debug)]
pub struct AttachmentRates {
    min_image_tokens: u64,
    max_image_tokens: u64,
    /// A page is read both as text and as a picture.
    pub page_tokens: u64,
}

impl AttachmentRates {
    pub const CLAUDE: Self =
        Self { min_image_tokens: 0, max_image_tokens: 4784, page_tokens: 2000 };
    /// The newest GPT models take a picture at its full size. Routers serve Claude in the same dialect.
    pub const OPENAI: Self = Self { max_image_tokens: 36_000, page_tokens: 2200, ..Self::CLAUDE };
    pub const GEMINI: Self =
        Self { min_image_tokens: 1120, max_image_tokens: 1120, page_tokens: 560 };

    /// `encoded` is base64, a data URL, or else the attachment's address or id.
    pub fn tokens(self, encoded: &str) -> u64 {
        let file = decode(encoded).unwrap_or_default();
        let as_text = || str::from_utf8(&file).map_or(0, |text| rough_tokens(text.as_bytes()));
        self.tokens_of_file(&file).unwrap_or_else(|| as_text().max(UNKNOWN_TOKENS))
    }

    /// `None` unless the text is a PDF or a picture in base64.
    pub fn tokens_if_attachment(self, text: &str) -> Option<u64> {
        if text.len() < MIN_ENCODED_BYTES {
            return None;
        }
        self.tokens_of_file(&decode(text)?)
    }

    fn tokens_of_file(self, file: &[u8]) -> Option<u64> {
        if file.starts_with(b"%PDF-") {
            return Some(pdf_pages(file) as u64 * self.page_tokens);
        }
        let size = imagesize::blob_size(file).ok()?;
        let columns = size.width.div_ceil(PATCH_PIXELS) as u64;
        let rows = size.height.div_ceil(PATCH_PIXELS) as u64;
        Some(columns.saturating_mul(rows).clamp(self.min_image_tokens, self.max_image_tokens))
    }
}

fn decode(encoded: &str) -> Option<Vec<u8>> {
    let head = &encoded[..encoded.floor_char_boundary(MAX_URL_HEAD_BYTES)];
    let start = head.split_once(";base64,").map_or(0, |(_, rest)| head.len() - rest.len());
    let is_digit = |byte: &u8| !matches!(byte, b'=' | b'\r' | b'\n');
    // Google's SDKs use the alphabet for URLs.
    let standard = |byte: u8| match byte {
        b'-' => b'+',
        b'_' => b'/',
        _ => byte,
    };
    let mut digits: Vec<u8> = encoded[start..].bytes().filter(is_digit).map(standard).collect();
    // Whole groups of four need no padding.
    digits.truncate(digits.len() / 4 * 4);
    STANDARD_NO_PAD.decode(digits).ok()
}

/// Counts the page objects, those in packed streams too. A full parser would trust the file with our
/// stack and memory.
fn pdf_pages(file: &[u8]) -> usize {
    static PAGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)/Type\s*/Page\b").expect("valid pattern"));
    static PACKED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s-u)/ObjStm\b.*?stream\r?\n").expect("valid pattern"));
    let mut unpacked = Vec::new();
    let mut read_up_to = 0;
    while let Some(head) = PACKED.find_at(file, read_up_to) {
        let mut stream = ZlibDecoder::new(&file[head.end()..]);
        let room = MAX_UNPACKED_BYTES - unpacked.len() as u64;
        if stream.by_ref().take(room).read_to_end(&mut unpacked).is_err() {
            break;
        }
        read_up_to = head.end() + stream.total_in() as usize;
    }
    match PAGE.find_iter(file).count() + PAGE.find_iter(&unpacked).count() {
        0 => file.len().div_ceil(BYTES_PER_UNKNOWN_PAGE).min(MAX_UNKNOWN_PAGES),
        pages => pages,
    }
}
