//! The JSON texts in a file: one on each line, or one in all.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::json::{Document, Value};

/// For a line, and for a file that has to be read whole.
const MAX_BYTES: u64 = 128 << 20;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const UTF8_MARK: &[u8] = &[0xef, 0xbb, 0xbf];

/// What of a log could not be read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Damage {
    pub lines: u64,
    pub first_line: Option<u64>,
    /// The number of a last line that is not whole, as while the agent is writing it.
    pub unfinished_line: Option<u64>,
}

impl Damage {
    pub(super) fn add(&mut self, line: Option<u64>) {
        self.lines += 1;
        self.first_line = self.first_line.or(line);
    }

    /// For a reader that will not come back to the log.
    pub fn with_unfinished_line(mut self) -> Self {
        if let Some(line) = self.unfinished_line.take() {
            self.add(Some(line));
        }
        self
    }
}

/// The file unpacked, and as UTF-8.
pub fn open(path: &Path, buffer_bytes: usize) -> Result<Box<dyn BufRead>> {
    let mut reader = buffered(File::open(path)?, buffer_bytes);
    if reader.fill_buf()?.starts_with(GZIP_MAGIC) {
        reader = buffered(flate2::bufread::MultiGzDecoder::new(reader), buffer_bytes);
    } else if reader.fill_buf()?.starts_with(ZSTD_MAGIC) {
        reader = buffered(zstd::Decoder::with_buffer(reader)?, buffer_bytes);
    }
    if reader.fill_buf()?.starts_with(UTF8_MARK) {
        reader.consume(UTF8_MARK.len());
    } else if matches!(reader.fill_buf()?.first(), Some(0xfe | 0xff)) {
        let mut bytes = Vec::new();
        reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_BYTES,
            "it is UTF-16 of over {} MB; save it as UTF-8",
            MAX_BYTES >> 20
        );
        let text = crate::text::decode(bytes).context("it is not Unicode text")?;
        reader = Box::new(Cursor::new(text));
    }
    Ok(reader)
}

fn buffered(reader: impl Read + 'static, bytes: usize) -> Box<dyn BufRead> {
    Box::new(BufReader::with_capacity(bytes, reader))
}

/// Lines that have been gathered into one array are visited one by one.
pub fn each(mut reader: impl BufRead, mut visit: impl FnMut(Value)) -> Result<Damage> {
    let mut visit_json = |json: &[u8]| {
        let Ok(document) = Document::parse(json) else { return false };
        let root = document.root();
        let lone = root.is_object().then_some(root);
        root.items().chain(lone).for_each(&mut visit);
        root.is_object() || root.is_array()
    };
    let mut start = Vec::new();
    reader.by_ref().take(MAX_BYTES).read_until(b'\n', &mut start)?;
    if visit_json(&start) {
        return each_line(reader, 1, visit_json);
    }
    // It may be the first line of one text, or lines may end in a carriage return alone.
    reader.by_ref().take(MAX_BYTES - start.len() as u64).read_to_end(&mut start)?;
    if visit_json(&start) {
        return Ok(Damage::default());
    }
    if !start.contains(&b'\n') {
        start.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    each_line(Cursor::new(start).chain(reader), 0, visit_json)
}

/// `number` is that of the lines before. `visit` returns whether it could read its line.
fn each_line(
    mut reader: impl BufRead,
    mut number: u64,
    mut visit: impl FnMut(&[u8]) -> bool,
) -> Result<Damage> {
    let mut damage = Damage::default();
    let mut is_sound = |line: &[u8]| visit(line) || line.trim_ascii().is_empty();
    let mut line = Vec::new();
    loop {
        number += 1;
        // Most lines lie whole in the buffer, and need no copying.
        if let Ok(buffer) = reader.fill_buf()
            && let Some(end) = memchr::memchr(b'\n', buffer)
        {
            if !is_sound(&buffer[..end]) {
                damage.add(Some(number));
            }
            reader.consume(end + 1);
            continue;
        }
        line.clear();
        let length = match reader.by_ref().take(MAX_BYTES).read_until(b'\n', &mut line) {
            Ok(0) => return Ok(damage),
            Ok(length) => length,
            Err(error) if is_in_archive(&error) => {
                damage.add(Some(number));
                return Ok(damage);
            }
            Err(error) => return Err(error.into()),
        };
        if is_sound(&line) {
            continue;
        }
        if line.ends_with(b"\n") {
            damage.add(Some(number));
        } else if length as u64 == MAX_BYTES {
            damage.add(Some(number));
            reader.skip_until(b'\n')?;
        } else {
            damage.unfinished_line = Some(number);
        }
    }
}

/// A compressed file is cut short or damaged, and the disk is not at fault.
fn is_in_archive(error: &io::Error) -> bool {
    error.raw_os_error().is_none()
}
