//! One block of a prompt.

use std::borrow::Cow;
use std::sync::Arc;

use super::action::Action;
use super::intent::{Intent, is_instruction_file};
use crate::digest::Digest;
use crate::json::Value;

/// The discriminants go into stored digests, so the order is fixed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// A tool's definition.
    Tool,
    System,
    /// The user's words and pictures.
    Prompt,
    Answer,
    /// Reasoning, often signed or encrypted.
    Thinking,
    Call,
    Result,
    /// Anything we do not know, which is carried through as it is.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Short,
    Long,
}

/// One block of the prompt, in the order in which the provider caches it.
#[derive(Clone, Default)]
pub struct Item<'a> {
    pub kind: Kind,
    pub by_model: bool,
    /// The message that holds the item; absent for top-level tools and instructions.
    pub message: Value<'a>,
    pub node: Value<'a>,
    /// The JSON strings that hold its text.
    pub texts: Vec<Value<'a>>,
    /// The data of its images and other attachments.
    pub media: Vec<Value<'a>>,
    /// What pairs a call with its result.
    pub id: Cow<'a, str>,
    /// The tool's name. `complete` gives a result the name from its call.
    pub name: Cow<'a, str>,
    pub arguments: Value<'a>,
    /// Set on a call that the model's own code made. That code gets the result, and needs it exact.
    pub by_program: bool,
    pub failed: bool,
    /// Set on what we must not remove: a result with more than text in it, a signed summary.
    pub must_keep: bool,
    /// Set on a system message that holds only until the user's next.
    pub is_passing: bool,
    /// Set on command output that the agent sends as user text.
    pub sent_as_text: bool,
    /// The agent's own cache marker.
    pub marker: Option<Lifetime>,
    /// The block or string that could take a marker.
    pub marker_target: Value<'a>,

    // What follows is filled in by `complete`.
    pub digest: Digest,
    /// Unique in the conversation, and the same in each request that holds the item.
    pub place: Digest,
    /// Its place together with all that the model said before it, which differs from branch to branch.
    pub anchor: Digest,
    /// A rough count, attachments included.
    pub tokens: u64,
    pub media_tokens: u64,
    /// How many model turns have begun, up to and including this item.
    pub turn: u32,
    /// The index of a result's call.
    pub call: Option<usize>,
    /// What a call, or the call behind a result, set out to do.
    pub action: Option<Arc<Action>>,
}

impl Item<'_> {
    /// All of the item's text, its parts joined by line breaks.
    pub fn text(&self) -> Cow<'_, str> {
        match self.texts.as_slice() {
            [only] => only.text(),
            parts => parts.iter().map(|part| part.text()).collect::<Vec<_>>().join("\n").into(),
        }
    }

    /// The file or program that its call is about, or "".
    pub fn subject(&self) -> &str {
        self.action.as_ref().map_or("", |action| &action.subject)
    }

    pub fn reads_instructions(&self) -> bool {
        self.intent() == Intent::Read && is_instruction_file(self.subject())
    }

    pub fn changes_nothing(&self) -> bool {
        self.action.as_ref().is_some_and(|action| action.changes_nothing)
    }

    /// Whether it is the result of a call that asks Bursar for text.
    pub fn is_recall(&self) -> bool {
        let asks = self.action.as_ref().is_some_and(|action| !action.recalls.list.is_empty());
        asks && self.kind == Kind::Result && !self.texts.is_empty()
    }

    pub fn intent(&self) -> Intent {
        self.action.as_ref().map_or(Intent::Keep, |action| action.intent)
    }
}
