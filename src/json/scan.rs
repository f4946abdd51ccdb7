//! One pass over a JSON text that records where each value lies.

use wide::u8x32;

/// A container at this depth is passed over as one value.
const MAX_DEPTH: usize = 256;
/// Bounds the index at 64 MB.
const MAX_VALUES: usize = 4_000_000;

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

#[inline]
pub(super) fn key_bit(key: &[u8]) -> u32 {
    let (first, last) = (key.first().map_or(0, |byte| *byte), key.last().map_or(0, |byte| *byte));
    1 << ((key.len() * 7 + usize::from(first) * 3 + usize::from(last)) % 32)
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
            at: 0,
            nodes: Vec::with_capacity(bytes.len().min(1 << 20) / 64),
            is_indexed_whole: true,
        };
        scanner.value(0)?;
        if scanner.peek().is_some() {
            return Err(ScanError::Syntax(scanner.at));
        }
        Ok(Self { bytes, nodes: scanner.nodes, is_indexed_whole: scanner.is_indexed_whole })
    }
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    nodes: Vec<Node>,
    is_indexed_whole: bool,
}

impl Scanner<'_> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.bytes.get(self.at) {
            self.at += 1;
        }
        self.bytes.get(self.at).copied()
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn require(&mut self, byte: u8) -> Result<(), ScanError> {
        if self.take(byte) { Ok(()) } else { Err(ScanError::Syntax(self.at)) }
    }

    fn value(&mut self, depth: usize) -> Result<(), ScanError> {
        if self.nodes.len() >= MAX_VALUES {
            return Err(ScanError::TooComplex);
        }
        let first = self.peek().ok_or(ScanError::Syntax(self.at))?;
        let index = self.nodes.len();
        self.nodes.push(Node { start: self.at as u32, end: 0, next: 0, keys: 0 });
        match first {
            b'"' => self.string()?,
            b'{' | b'[' if depth >= MAX_DEPTH => self.pass_over()?,
            b'{' => self.children(b'}', depth)?,
            b'[' => self.children(b']', depth)?,
            _ => self.scalar()?,
        }
        self.nodes[index].end = self.at as u32;
        self.nodes[index].next = self.nodes.len() as u32;
        Ok(())
    }

    fn children(&mut self, close: u8, depth: usize) -> Result<(), ScanError> {
        let container = self.nodes.len() - 1;
        self.at += 1;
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

    fn key(&mut self) -> Result<u32, ScanError> {
        if self.peek() != Some(b'"') {
            return Err(ScanError::Syntax(self.at));
        }
        let start = self.at;
        self.string()?;
        let name = &self.bytes[start + 1..self.at - 1];
        // With escapes, it could be any name.
        let keys = if name.contains(&b'\\') { u32::MAX } else { key_bit(name) };
        let next = self.nodes.len() as u32 + 1;
        self.nodes.push(Node { start: start as u32, end: self.at as u32, next, keys });
        Ok(keys)
    }

    fn pass_over(&mut self) -> Result<(), ScanError> {
        let mut open = 0_usize;
        self.is_indexed_whole = false;
        loop {
            match self.bytes.get(self.at).ok_or(ScanError::Syntax(self.at))? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' => open += 1,
                b'}' | b']' => open -= 1,
                _ => {}
            }
            self.at += 1;
            if open == 0 {
                return Ok(());
            }
        }
    }

    #[inline]
    fn string(&mut self) -> Result<(), ScanError> {
        self.at +=
            2 + closing_quote(&self.bytes[self.at + 1..]).ok_or(ScanError::Syntax(self.at))?;
        Ok(())
    }

    fn scalar(&mut self) -> Result<(), ScanError> {
        let rest = &self.bytes[self.at..];
        let is_number_byte = |b: &&u8| b.is_ascii_digit() || b"+-.eE".contains(b);
        let length = match rest[0] {
            b'-' | b'0'..=b'9' => rest.iter().take_while(is_number_byte).count(),
            _ if rest.starts_with(b"true") || rest.starts_with(b"null") => 4,
            _ if rest.starts_with(b"false") => 5,
            _ => return Err(ScanError::Syntax(self.at)),
        };
        self.at += length;
        Ok(())
    }
}

/// Looks at 32 bytes at a time, since strings are nearly all of a request.
#[inline]
fn closing_quote(body: &[u8]) -> Option<usize> {
    let is_unescaped =
        |&at: &usize| body[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
    let (chunks, tail) = body.as_chunks();
    for (number, chunk) in chunks.iter().enumerate() {
        let [quotes, backslashes] = [b'"', b'\\']
            .map(|byte| u8x32::from_array(*chunk).simd_eq(u8x32::splat(byte)).to_bitmask());
        // Code is full of quotes that plainly have one backslash before them.
        let mut doubtful = quotes & !(backslashes << 1 & !backslashes << 2);
        while doubtful != 0 {
            let at = number * 32 + doubtful.trailing_zeros() as usize;
            if is_unescaped(&at) {
                return Some(at);
            }
            doubtful &= doubtful - 1;
        }
    }
    (body.len() - tail.len()..body.len()).filter(|&at| body[at] == b'"').find(is_unescaped)
}
