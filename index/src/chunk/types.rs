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
    pub stamp: u64,
    /// Of its file.
    pub hash: u64,
    /// Counted from 0.
    pub lines: Range<usize>,
    /// What encloses it, or else the first thing that it defines.
    pub symbol: String,
    pub defines: Vec<Definition>,
    pub terms: Vec<TermCount>,
    /// Empty without a model.
    pub vector: Vec<f32>,
}

/// A chunk on its way into the table. Its text is not kept in memory after that.
pub struct ChunkWithText {
    pub chunk: Chunk,
    pub text: String,
}
