//! A request's prompt as a flat list of items, the same for every wire format.

mod action;
mod arguments;
mod intent;
mod item;
mod measure;
mod polls;
mod recall;
mod shell;
mod shell_syntax;
mod stream;
mod targets;
mod tool_class;

pub use action::Action;
pub use intent::Intent;
pub use item::{InCompaction, Item, Kind, Lifetime};
pub use measure::{FRAMING_TOKENS, MARKER_KEYS, complete};
pub use recall::{RECALL_FOLDER, REMOVED_LIST, Recall, Recalls, Wanted};
pub use stream::ItemStream;
pub use targets::Targets;
pub use tool_class::ToolClass;

use crate::digest::Digest;

#[derive(Clone, Default)]
pub struct Transcript<'a> {
    pub model: String,
    pub items: Vec<Item<'a>>,
    /// The request parameters whose change loses the cached messages.
    pub settings: Digest,
    /// The provider holds the earlier turns, and `items` has only the new ones.
    pub remote_history: bool,
    /// The request has cache markers that we could not account for.
    pub unclear_markers: bool,
    /// A marker that the provider places on the last block by itself.
    pub automatic_marker: Option<Lifetime>,
    pub has_cache_key: bool,
    /// The agent asks the provider to clear or compact, so we must not.
    pub agent_compacts: bool,
    /// It asks for old tool results to be cleared in particular.
    pub agent_clears: bool,
    /// The request has a field that may not go with a signed summary.
    pub refuses_signed_summary: bool,
    /// Its dialect has a place for OpenAI's compaction.
    pub takes_compaction: bool,
    /// The newest message may hold nothing but tool results.
    pub results_only: bool,
    /// The request can be repeated without generating any output.
    pub renewable: bool,
    /// It carries a token that holds only if the prompt is sent as it was before.
    pub has_resumption_token: bool,
    pub body_bytes: usize,
}

impl Transcript<'_> {
    pub fn turns(&self) -> u32 {
        self.items.last().map_or(0, |item| item.turn)
    }

    /// The index of the first item after the model's last turn.
    pub fn newest_start(&self) -> usize {
        self.items.iter().rposition(|item| item.by_model).map_or(0, |last| last + 1)
    }

    /// The items after the model's last turn.
    pub fn newest(&self) -> &[Item<'_>] {
        &self.items[self.newest_start()..]
    }

    /// Whether those hold tool results, so that the agent is in the middle of a task.
    pub fn is_mid_task(&self) -> bool {
        self.newest().iter().any(|item| item.kind == Kind::Result)
    }

    /// It holds no attachment, and the provider adds no history to it.
    pub fn is_all_text(&self) -> bool {
        !self.remote_history && self.items.iter().all(|item| item.media.is_empty())
    }

    /// Sub-agents may go on beside the agent that started them.
    pub fn has_started_subagents(&self) -> bool {
        let mut calls = self.items.iter().filter(|item| item.kind == Kind::Call);
        calls.any(|call| tool_class::starts_subagent(&call.name))
    }

    pub fn has_tools(&self) -> bool {
        self.items.iter().any(|item| item.kind == Kind::Tool)
    }

    /// Not a one-off request, such as for a title.
    pub fn is_conversation(&self) -> bool {
        self.turns() > 0 || self.has_tools()
    }

    /// Whether the agent can run commands.
    pub fn has_shell(&self) -> bool {
        self.items.iter().any(|item| {
            let is_shell_tool = matches!(item.kind, Kind::Tool | Kind::Call)
                && matches!(ToolClass::of(&item.name), ToolClass::Shell | ToolClass::Script);
            is_shell_tool || item.sent_as_text
        })
    }

    pub fn has_thinking(&self) -> bool {
        self.items.iter().any(|item| item.kind == Kind::Thinking)
    }

    /// How many items at the start are tools and instructions.
    pub fn preamble_len(&self) -> usize {
        self.items.iter().take_while(|item| matches!(item.kind, Kind::Tool | Kind::System)).count()
    }

    pub fn tokens(&self) -> u64 {
        self.items.iter().map(|item| item.tokens).sum()
    }

    pub fn whole_preamble_digest(&self) -> Digest {
        self.preamble_digest(Kind::Tool).and(self.preamble_digest(Kind::System))
    }

    /// The digest of the preamble's items of one kind.
    pub fn preamble_digest(&self, kind: Kind) -> Digest {
        let items = self.items[..self.preamble_len()].iter().filter(|item| item.kind == kind);
        items.fold(Digest::default(), |sum, item| sum.and(item.digest))
    }
}
