//! Edits, in the form in which they are stored and replayed.
//!
//! An edit holds none of the tool's output. It names byte ranges of the original, which the agent
//! sends again with every request.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::digest::{Digest, DigestMap};

/// A means of saving, or of losing, money.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lever {
    Trimming,
    Repeats,
    Clearing,
    Summaries,
    Markers,
    Lifetimes,
    Renewals,
    /// The agent going back for what was removed.
    LookBacks,
    /// Attached code. Its cost is known, and what it spares the agent is not.
    Retrieval,
    /// Asking a Chat stream for its usage.
    UsageRequests,
    Budget,
    Secrets,
}

impl Lever {
    /// The levers that have a line in the savings report, in the order of their numbers.
    pub const SAVING: [Self; 9] = [
        Self::Trimming,
        Self::Repeats,
        Self::Clearing,
        Self::Summaries,
        Self::Markers,
        Self::Lifetimes,
        Self::Renewals,
        Self::LookBacks,
        Self::Retrieval,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Trimming => "trimming",
            Self::Repeats => "repeats",
            Self::Clearing => "clearing",
            Self::Summaries => "summaries",
            Self::Markers => "markers",
            Self::Lifetimes => "lifetimes",
            Self::Renewals => "renewals",
            Self::LookBacks => "look_backs",
            Self::UsageRequests => "usage_requests",
            Self::Budget => "budget",
            Self::Secrets => "secrets",
            Self::Retrieval => "retrieval",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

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
        match self.0.last_mut() {
            _ if range.is_empty() => {}
            Some(Piece::Copy(_, end)) if *end == range.start => *end = range.end,
            _ => self.0.push(Piece::Copy(range.start, range.end)),
        }
    }

    pub fn write(&mut self, text: impl Into<String>) {
        self.0.push(Piece::Text(text.into()));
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
    /// The recipe applies to the result's texts, joined.
    Cleared(Recipe),
    ClearedByProvider,
    /// Thinking that our own summary has made void.
    Omitted,
    /// A removal taken back.
    Returned,
    /// `carry` names items whose texts follow the note word for word.
    Note {
        text: String,
        carry: Vec<Digest>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attached: Vec<super::Attached>,
    },
    /// Summaries of successive stretches, oldest first.
    Summary(Vec<String>),
    /// The provider's signed compaction block, as JSON.
    SignedSummary(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub place: Digest,
    pub change: Change,
    /// The rough size of what goes up.
    pub tokens: u64,
}

impl Edit {
    pub fn slot(&self) -> Slot {
        match self.change {
            Change::Whole
            | Change::Trimmed { .. }
            | Change::Pointer { .. }
            | Change::Restored { .. } => Slot::First,
            Change::Cleared(_) | Change::ClearedByProvider | Change::Omitted | Change::Returned => {
                Slot::Removal
            }
            Change::Note { .. } => Slot::Note,
            Change::Summary(_) | Change::SignedSummary(_) => Slot::Summary,
        }
    }

    /// Whether the edit changes history that has already gone up.
    pub fn compacts(&self) -> bool {
        matches!(self.slot(), Slot::Removal | Slot::Summary)
    }
}

/// All of a conversation's edits, by place and slot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Edit>", into = "Vec<Edit>")]
pub struct Edits(DigestMap<[Option<Arc<Edit>>; 4]>);

impl Edits {
    pub fn insert(&mut self, edit: Arc<Edit>) {
        let slot = &mut self.0.entry(edit.place).or_default()[edit.slot() as usize];
        *slot = Some(edit);
    }

    pub fn remove(&mut self, edit: &Edit) {
        self.0.entry(edit.place).or_default()[edit.slot() as usize] = None;
    }

    pub fn at(&self, place: Digest) -> impl Iterator<Item = &Arc<Edit>> {
        self.0.get(&place).into_iter().flatten().flatten()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Edit>> {
        self.0.values().flatten().flatten()
    }

    pub fn places(&self) -> usize {
        self.0.len()
    }
}

impl From<Vec<Edit>> for Edits {
    fn from(list: Vec<Edit>) -> Self {
        let mut edits = Self::default();
        list.into_iter().for_each(|edit| edits.insert(Arc::new(edit)));
        edits
    }
}

impl From<Edits> for Vec<Edit> {
    fn from(edits: Edits) -> Self {
        edits.iter().map(|edit| Edit::clone(edit)).collect()
    }
}
