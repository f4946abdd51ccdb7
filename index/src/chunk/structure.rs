//! What the syntax or the headings say about a file.

use std::collections::BTreeMap;
use std::ops::Range;

use super::types::Role;

/// A named stretch of lines: a definition, or a section of a document.
pub struct Scope {
    pub lines: Range<usize>,
    pub name: String,
    pub role: Option<Role>,
}

#[derive(Default)]
pub struct Structure {
    /// The lines before which the file may be cut, each with a level. Lower levels are better places.
    pub cuts: BTreeMap<usize, u32>,
    /// In order of their first lines.
    pub scopes: Vec<Scope>,
}
