//! Edits, in the form in which they are stored and replayed.
//!
//! An edit holds none of the tool's output. It names byte ranges of the original, which the agent
//! sends again with every request.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::edit_origin::EditOrigin;
use crate::digest::{Digest, DigestMap};
use crate::json::{RawOffsets, quote, unescape};
use crate::transcript::Item;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    Copy(usize, usize),
    Text(String),
}

/// How to make a new text from an original.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe(Vec<Piece>);

impl Recipe {
    pub fn copy(&mut self, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        match self.0.last_mut() {
            Some(Piece::Copy(_, end)) if *end == range.start => *end = range.end,
            _ => self.0.push(Piece::Copy(range.start, range.end)),
        }
    }

    pub fn write(&mut self, text: impl Into<String>) {
        self.0.push(Piece::Text(text.into()));
    }

    /// Adds a recipe for the text of a JSON string, which lies `between_quotes` in the original.
    /// That recipe must copy in rising order.
    pub fn extend_in_json_string(
        &mut self,
        inner: &Self,
        original: &str,
        between_quotes: Range<usize>,
    ) {
        let base = between_quotes.start;
        let mut offsets = RawOffsets::new(&original[between_quotes]);
        for piece in &inner.0 {
            match piece {
                Piece::Copy(start, end) => {
                    self.copy(base + offsets.of(*start)..base + offsets.of(*end))
                }
                Piece::Text(text) => {
                    let quoted = quote(text);
                    self.write(&quoted[1..quoted.len() - 1]);
                }
            }
        }
    }

    pub fn render(&self, original: &str) -> String {
        let mut text = String::new();
        for piece in &self.0 {
            text.push_str(match piece {
                Piece::Copy(start, end) => original.get(*start..*end).unwrap_or_default(),
                Piece::Text(written) => written,
            });
        }
        text
    }
}

/// A text in an earlier result, or the arguments of an earlier call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub place: Digest,
    /// Which of the result's texts. `None` is all of them, joined.
    pub part: Option<usize>,
    /// A JSON string in that text, quotes included, if only that is meant.
    pub string: Option<Range<usize>>,
}

impl Source {
    pub fn text_in<'a>(&self, result: &'a Item) -> Option<Cow<'a, str>> {
        let text = match self.part {
            Some(part) => result.texts.get(part)?.text(),
            None => result.original(),
        };
        let Some(string) = &self.string else { return Some(text) };
        let between_quotes = text.as_bytes().get(string.start + 1..string.end - 1)?;
        Some(unescape(between_quotes).into_owned().into())
    }
}

/// What a recall gets. Without a source, the recipe has only words of ours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub source: Option<Source>,
    pub recipe: Recipe,
}

/// An item holds at most one edit in each slot. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The form in which the item first went up.
    First = 0,
    /// Its later removal.
    Removal = 1,
    /// Text that follows it.
    Note = 2,
    /// A summary of all that precedes its turn.
    Summary = 3,
}

/// A part of a note that came from the index. The map has no path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    pub path: Option<String>,
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Whole,
    /// One recipe for each text of the result that changed. `cut` says that lines were left out.
    Trimmed {
        parts: Vec<Option<Recipe>>,
        cut: bool,
    },
    Pointer {
        text: String,
        copy: Digest,
    },
    /// A "file unchanged" notice, followed by the text of the removed read that it points to.
    Restored {
        read: Digest,
    },
    /// What the result's call asked Bursar for, in place of the result or after it.
    Recalled {
        excerpts: Vec<Excerpt>,
        keeps_result: bool,
    },
    /// The recipe applies to the result's texts, joined.
    Cleared(Recipe),
    /// Of a result, or of a call's arguments.
    ClearedByProvider,
    /// Old thinking, and with it all thinking before it.
    ThinkingCleared,
    /// Thinking that our own summary has made void. Only release 0.1.0 made these.
    Omitted,
    /// A removal taken back.
    Returned,
    /// `carry` names items whose texts follow the note word for word, and `declare` the system
    /// messages that are given again after the note's own message.
    Note {
        text: String,
        carry: Vec<Digest>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attached: Vec<Attached>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        declare: Vec<Digest>,
    },
    /// Summaries of successive stretches, oldest first.
    Summary(Vec<String>),
    /// The provider's signed compaction block, as JSON.
    SignedSummary(String),
    /// OpenAI's compaction item, as JSON. The user's words stay before it, and so do `text` and the
    /// results that `carry` names.
    Compacted {
        item: String,
        text: String,
        carry: Vec<Digest>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// Its item's place, or for a note or a summary its anchor. Release 0.1.0 stored only places.
    pub place: Digest,
    pub change: Change,
    /// The rough size of what goes up.
    pub tokens: u64,
    /// It is stored apart, and read back only to be shown.
    #[serde(skip)]
    pub origin: Option<Box<EditOrigin>>,
}

impl Edit {
    pub fn new(place: Digest, change: Change, tokens: u64) -> Self {
        Self { place, change, tokens, origin: None }
    }

    pub fn slot(&self) -> Slot {
        match self.change {
            Change::Whole
            | Change::Trimmed { .. }
            | Change::Pointer { .. }
            | Change::Restored { .. }
            | Change::Recalled { .. } => Slot::First,
            Change::Cleared(_)
            | Change::ClearedByProvider
            | Change::ThinkingCleared
            | Change::Omitted
            | Change::Returned => Slot::Removal,
            Change::Note { .. } => Slot::Note,
            Change::Summary(_) | Change::SignedSummary(_) | Change::Compacted { .. } => {
                Slot::Summary
            }
        }
    }

    /// Whether the edit changes history that has already gone up.
    pub fn compacts(&self) -> bool {
        matches!(self.slot(), Slot::Removal | Slot::Summary)
    }
}

/// An item's edits, by slot.
pub type Slots = [Option<Arc<Edit>>; 4];

/// All of a conversation's edits, by place and slot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Edit>", into = "Vec<Edit>")]
pub struct Edits(DigestMap<Slots>);

impl Edits {
    pub fn insert(&mut self, edit: Arc<Edit>) {
        let slot = &mut self.0.entry(edit.place).or_default()[edit.slot() as usize];
        *slot = Some(edit);
    }

    pub fn insert_all(&mut self, edits: &[Arc<Edit>]) {
        for edit in edits {
            self.insert(edit.clone());
        }
    }

    pub fn remove(&mut self, edit: &Edit) {
        self.0.entry(edit.place).or_default()[edit.slot() as usize] = None;
    }

    pub fn at(&self, place: Digest) -> impl Iterator<Item = &Arc<Edit>> {
        self.0.get(&place).into_iter().flatten().flatten()
    }

    pub fn has_gone_up(&self, place: Digest) -> bool {
        self.at(place).any(|edit| edit.slot() == Slot::First)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Edit>> {
        self.0.values().flatten().flatten()
    }
}

impl From<Vec<Edit>> for Edits {
    fn from(list: Vec<Edit>) -> Self {
        let mut edits = Self::default();
        for edit in list {
            edits.insert(Arc::new(edit));
        }
        edits
    }
}

impl From<Edits> for Vec<Edit> {
    fn from(edits: Edits) -> Self {
        edits.iter().map(|edit| Edit::clone(edit)).collect()
    }
}
