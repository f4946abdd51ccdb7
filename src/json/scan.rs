//! One pass over a JSON text that records where each value lies.

use wide::u8x32;

/// A container at this depth is passed over as one value.
const MAX_DEPTH: usize = 256;
/// Bounds the index at 64 MB.
const MAX_VALUES: usize = 4_000_000;
/// A guess, by which room for the index is reserved.
const BYTES_PER_VALUE: usize = 64;
const MIN_RESERVED_VALUES: usize = 64;
const MAX_RESERVED_VALUES: usize = 16 * 1024;
/// How many bytes of a string are compared at once.
const CHUNK_BYTES: usize = 32;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScanError {
    #[error("not JSON at byte {0}")]
    Syntax(usize),
    #[error("JSON with over {MAX_VALUES} values")]
    TooComplex,
}

/// A value's byte range, and the index of the first node after its children.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    pub next: u32,
    /// A key's [`key_bit`], or those of all an object's keys. Most look-ups are for a missing key.
    pub keys: u32,
}

/// One of 32 bits, chosen by a cheap hash of the key.
#[inline]
pub(super) fn key_bit(key: &[u8]) -> u32 {
    let first = usize::from(key.first().copied().unwrap_or(0));
    let last = usize::from(key.last().copied().unwrap_or(0));
    1 << ((key.len() * 7 + first * 3 + last) % 32)
}

/// A JSON text with an index of its values. An object's children alternate key and value.
pub struct Document<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) nodes: Vec<Node>,
    /// Nothing in it is nested too deeply to be indexed.
    pub is_indexed_whole: bool,
}

impl<'a> Document<'a> {
    /// Checks the structure only. Strings are not validated, since the provider is the judge.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ScanError> {
        if u32::try_from(bytes.len()).is_err() {
            return Err(ScanError::TooComplex);
        }
        let mut scanner = Scanner {
            bytes,
            position: 0,
            nodes: Vec::with_capacity(
                (bytes.len() / BYTES_PER_VALUE).clamp(MIN_RESERVED_VALUES, MAX_RESERVED_VALUES),
            ),
            is_indexed_whole: true,
        };
        scanner.value(0)?;
        if scanner.peek().is_some() {
            return Err(ScanError::Syntax(scanner.position));
        }
        Ok(Self { bytes, nodes: scanner.nodes, is_indexed_whole: scanner.is_indexed_whole })
    }

    #[inline]
    pub(super) fn node(&self, index: u32) -> &Node {
        &self.nodes[index as usize]
    }
}

struct Scanner<'a> {
    bytes: &'a [u8],
    position: usize,
    nodes: Vec<Node>,
    is_indexed_whole: bool,
}

impl Scanner<'_> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.bytes.get(self.position) {
            self.position += 1;
        }
        self.bytes.get(self.position).copied()
    }

    /// Steps over `byte` if it comes next.
    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.position += usize::from(found);
        found
    }

    fn require(&mut self, byte: u8) -> Result<(), ScanError> {
        if self.take(byte) { Ok(()) } else { Err(ScanError::Syntax(self.position)) }
    }

    fn value(&mut self, depth: usize) -> Result<(), ScanError> {
        if self.nodes.len() >= MAX_VALUES {
            return Err(ScanError::TooComplex);
        }
        let first = self.peek().ok_or(ScanError::Syntax(self.position))?;
        let index = self.nodes.len();
        self.nodes.push(Node { start: self.position as u32, end: 0, next: 0, keys: 0 });
        match first {
            b'"' => self.string()?,
            b'{' | b'[' if depth >= MAX_DEPTH => self.pass_over()?,
            b'{' => self.children(b'}', depth)?,
            b'[' => self.children(b']', depth)?,
            _ => self.scalar()?,
        }
        self.nodes[index].end = self.position as u32;
        self.nodes[index].next = self.nodes.len() as u32;
        Ok(())
    }

    fn children(&mut self, close: u8, depth: usize) -> Result<(), ScanError> {
        let container = self.nodes.len() - 1;
        self.position += 1;
        if self.take(close) {
            return Ok(());
        }
        loop {
            if close == b'}' {
                self.nodes[container].keys |= self.key()?;
                self.require(b':')?;
            }
            self.value(depth + 1)?;
            if !self.take(b',') {
                return self.require(close);
            }
        }
    }

    /// Records a key, and returns its bits for [`Node::keys`].
    fn key(&mut self) -> Result<u32, ScanError> {
        if self.peek() != Some(b'"') {
            return Err(ScanError::Syntax(self.position));
        }
        let start = self.position;
        self.string()?;
        let name = &self.bytes[start + 1..self.position - 1];
        // With escapes, it could be any name.
        let keys = if name.contains(&b'\\') { u32::MAX } else { key_bit(name) };
        let next = self.nodes.len() as u32 + 1;
        self.nodes.push(Node { start: start as u32, end: self.position as u32, next, keys });
        Ok(keys)
    }

    /// Steps over a container without indexing what it holds.
    fn pass_over(&mut self) -> Result<(), ScanError> {
        let mut open = 0_usize;
        self.is_indexed_whole = false;
        loop {
            match self.bytes.get(self.position).ok_or(ScanError::Syntax(self.position))? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' => open += 1,
                b'}' | b']' => open -= 1,
                _ => {}
            }
            self.position += 1;
            if open == 0 {
                return Ok(());
            }
        }
    }

    #[inline]
    fn string(&mut self) -> Result<(), ScanError> {
        let body = &self.bytes[self.position + 1..];
        let length = closing_quote(body).ok_or(ScanError::Syntax(self.position))?;
        self.position += length + 2;
        Ok(())
    }

    fn scalar(&mut self) -> Result<(), ScanError> {
        let rest = &self.bytes[self.position..];
        let is_number_byte = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
        let length = match rest[0] {
            b'-' | b'0'..=b'9' => rest.iter().take_while(is_number_byte).count(),
            _ if rest.starts_with(b"true") || rest.starts_with(b"null") => 4,
            _ if rest.starts_with(b"false") => 5,
            _ => return Err(ScanError::Syntax(self.position)),
        };
        self.position += length;
        Ok(())
    }
}

/// Looks at a chunk at a time, since strings are nearly all of a request.
#[inline]
fn closing_quote(body: &[u8]) -> Option<usize> {
    let (chunks, tail) = body.as_chunks();
    for (number, chunk) in chunks.iter().enumerate() {
        let quotes = mask_of(b'"', chunk);
        if quotes == 0 {
            continue;
        }
        let backslashes = mask_of(b'\\', chunk);
        // Code is full of quotes that plainly have one backslash before them.
        let after_one_backslash = (backslashes << 1) & (!backslashes << 2);
        let mut candidates = quotes & !after_one_backslash;
        while candidates != 0 {
            let index = number * CHUNK_BYTES + candidates.trailing_zeros() as usize;
            if !is_escaped(body, index) {
                return Some(index);
            }
            // Clears the lowest bit.
            candidates &= candidates - 1;
        }
    }
    let tail_start = body.len() - tail.len();
    (tail_start..body.len()).find(|&index| body[index] == b'"' && !is_escaped(body, index))
}

/// A bit for each place where the chunk holds `byte`, the lowest for the first.
#[inline]
fn mask_of(byte: u8, chunk: &[u8; CHUNK_BYTES]) -> u32 {
    u8x32::from_array(*chunk).simd_eq(u8x32::splat(byte)).to_bitmask()
}

#[inline]
fn is_escaped(body: &[u8], index: usize) -> bool {
    let backslashes = body[..index].iter().rev().take_while(|&&byte| byte == b'\\').count();
    backslashes % 2 == 1
}
