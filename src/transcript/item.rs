//! One block of a prompt.

use std::borrow::Cow;
use std::sync::Arc;

use super::action::Action;
use super::intent::{Intent, is_instruction_file};
use crate::digest::Digest;
use crate::json::{Value, Values};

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

/// What OpenAI's compaction does with an old item of the kind `Other` that the model did not write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InCompaction {
    /// It rules a compaction out.
    #[default]
    Unknown,
    /// The summary covers it, as it does an earlier summary.
    Replaced,
    StaysBefore,
    /// A setting, which lapses unless it follows the summary.
    StaysAfter,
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
    pub texts: Values<'a>,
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
    /// Set on what we must not remove: a result with more than text in it, a signed summary,
    /// thinking that is all of its message.
    pub must_keep: bool,
    /// Set on a system message that holds only until the user's next.
    pub is_passing: bool,
    /// Set on command output that the agent sends as user text.
    pub sent_as_text: bool,
    pub in_compaction: InCompaction,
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
        match &*self.texts {
            [only] => only.text(),
            parts => parts.iter().map(|part| part.text()).collect::<Vec<_>>().join("\n").into(),
        }
    }

    /// What is lost if it is removed: its text or, of a call, each argument under its name.
    pub fn original(&self) -> Cow<'_, str> {
        if self.kind != Kind::Call {
            return self.text();
        }
        if !self.arguments.is_object() {
            return self.arguments.text();
        }
        let section = |(name, value): (Value, Value)| {
            let text =
                value.string().unwrap_or_else(|| String::from_utf8_lossy(value.raw()).into());
            format!("## {}\n{text}\n", name.text())
        };
        self.arguments.members().map(section).collect::<String>().into()
    }

    /// Where its original is from, in a list of those: "Edit" for a result, "Edit arguments" for a call.
    pub fn source(&self) -> String {
        let part = if self.kind == Kind::Call { " arguments" } else { "" };
        format!("{}{part}", self.name)
    }

    /// Whether its call may have printed a file.
    pub fn may_show_file(&self) -> bool {
        matches!(self.intent(), Intent::Read | Intent::Diff | Intent::Unclear)
    }

    /// Whether the two calls, or the calls behind the two results, ask for the same thing.
    pub fn repeats_call_of(&self, other: &Self) -> bool {
        let actions = self.action.as_ref().zip(other.action.as_ref());
        actions.is_some_and(|(one, other)| one.key == other.key)
    }

    /// The file or program that its call is about, or "".
    pub fn subject(&self) -> &str {
        self.action.as_ref().map_or("", |action| &action.subject)
    }

    pub fn is_call_naming(&self, path: &str) -> bool {
        self.kind == Kind::Call
            && memchr::memmem::find(self.arguments.raw(), path.as_bytes()).is_some()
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
