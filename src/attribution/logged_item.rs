//! What is kept of an item in a log: its labels and sizes, and none of its text.

use super::parts::{self, LabelledTokens};
use super::waste::{FileUse, is_poll};
use crate::transcript::{Item, Kind};

#[derive(Clone)]
pub struct LoggedItem {
    pub kind: Kind,
    pub(super) parts: Vec<LabelledTokens>,
    pub(super) file_use: FileUse,
    /// Its tool, if it only tells how a running command is getting on.
    pub(super) polling_tool: Option<String>,
}

impl LoggedItem {
    pub fn of(item: &Item) -> Self {
        Self {
            kind: item.kind,
            parts: parts::of_item(item, item.tokens),
            file_use: FileUse::of(item),
            polling_tool: is_poll(item).then(|| item.name.to_string()),
        }
    }

    pub(super) fn tokens(&self) -> u64 {
        self.parts.iter().map(|part| part.tokens).sum()
    }
}
