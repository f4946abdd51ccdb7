//! What is known of a chunk.

use std::ops::Range;

use crate::terms::Term;

/// A chunk grows up to this size, unless a single line is larger.
pub const MAX_BYTES: usize = 1600;

/// How prominent a definition is. The letters are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Role {
    /// A variable, or a block that adds to a type.
    Value = b'v',
    Method = b'm',
    Function = b'f',
    Type = b't',
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Type, Self::Function, Self::Method, Self::Value];

    pub fn letter(self) -> char {
        char::from(self as u8)
    }

    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug)]
pub struct TermCount {
    pub term: Term,
    pub count: u16,
}

#[derive(Clone, Debug, Default)]
pub struct Chunk {
    pub path: String,
    /// Of its file.
    pub hash: u64,
    /// Counted from 0.
    pub lines: Range<usize>,
    /// What encloses it, or else the first thing that it defines.
    pub symbol: String,
    pub defines: Vec<Definition>,
    /// In the order of their terms.
    pub terms: Vec<TermCount>,
    /// Empty without a model.
    pub vector: Vec<f32>,
}

impl Chunk {
    pub fn count_of(&self, term: Term) -> f32 {
        let found = self.terms.binary_search_by_key(&term, |counted| counted.term);
        found.map_or(0.0, |index| self.terms[index].count.into())
    }

    /// In terms.
    pub fn length(&self) -> usize {
        self.terms.iter().map(|counted| usize::from(counted.count)).sum()
    }
}

/// A chunk on its way into the table. Its text is not stored, and is read from the disk when it is found.
pub struct ChunkWithText {
    pub chunk: Chunk,
    pub text: String,
}
