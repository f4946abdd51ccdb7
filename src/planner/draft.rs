//! A plan under way, which each lever adds to.

use std::cell::OnceCell;
use std::sync::Arc;

use super::cache::model::{Cache, Mark};
use super::edit::{Attached, Change, Edit, Edits, Slot};
use super::edit_origin::EditOrigin;
use super::learning::record::Record;
use super::lever::{Decision, Lever};
use super::memory::Memory;
use super::model_rules::ModelRules;
use super::policy::{Mode, Policy};
use super::recall::{Original, WayBack};
use super::retrieved::{HintUse, Retrieved};
use super::summary_job::SummaryJob;
use super::view::{Block, View};
use crate::digest::Digest;
use crate::money::Money;
use crate::pricing::Tokens;
use crate::pricing::estimate::{assumed_ratio, rough_tokens};
use crate::time::Millis;
use crate::transcript::{FRAMING_TOKENS, Item, Kind, Transcript};

/// Everything outside the conversation that a decision depends on.
#[derive(Clone, Copy)]
pub struct PlanInputs<'a> {
    pub rules: &'a ModelRules,
    pub policy: &'a Policy,
    pub record: &'a Record,
    pub now: Millis,
}

/// After so many refusals that name nothing of ours, a conversation is compacted no further.
const MAX_UNEXPLAINED_REFUSALS: u32 = 3;

impl PlanInputs<'_> {
    /// Whether the lever may do anything new in that conversation.
    pub fn allows(&self, lever: Lever, memory: &Memory) -> bool {
        let compacts = matches!(lever, Lever::Clearing | Lever::Summaries);
        let is_refused = compacts && memory.unexplained_refusals >= MAX_UNEXPLAINED_REFUSALS;
        let does_not_work = is_refused || memory.stopped.contains(&lever);
        // To take markers from a conversation in which they pay would only lose its cache.
        let pays_here = lever == Lever::Markers && memory.saved.of(lever) > Money::ZERO;
        let is_stopped = self.record.is_stopped(lever, self.now) && !pays_here;
        !does_not_work && !is_stopped && !self.rules.levers_off.contains(&lever)
    }
}

/// A start of the prompt that this request writes to the cache, and its siblings may too.
#[derive(Clone, Copy)]
pub struct SharedPrefix {
    pub digest: Digest,
    /// In the provider's tokens.
    pub tokens: u64,
    /// What reading it costs less than writing it.
    pub saving: Money,
}

pub struct Draft<'a> {
    pub transcript: &'a Transcript<'a>,
    pub memory: &'a Memory,
    /// The provider's cache, in the tier that this request goes to.
    pub cache: &'a Cache,
    pub rules: &'a ModelRules,
    pub policy: &'a Policy,
    pub record: &'a Record,
    pub now: Millis,
    pub retrieved: &'a Retrieved,
    /// The indexes of the prompts and results that have never gone up.
    pub fresh: Vec<usize>,
    pub way_back: Option<WayBack<'a>>,

    /// Changed only through [`Self::edit`], which keeps `blocks` true to it.
    pub view: View,
    blocks: OnceCell<Vec<Block>>,
    pub new_edits: Vec<Arc<Edit>>,
    pub originals: Vec<Original>,
    pub decisions: Vec<Decision>,
    /// The agent made this call only to get back something that this lever removed.
    pub looks_back: Option<Lever>,
    pub hints: HintUse,
    pub summary_job: Option<SummaryJob>,
    /// The summary that a model wrote is no smaller than what it would replace.
    pub summary_too_long: bool,
    pub marks: Vec<Mark>,
    /// The markers as they were placed, if their lifetimes have been changed since.
    pub marks_as_placed: Option<Vec<Mark>>,
    pub cache_key: Option<String>,
    /// Shortest first.
    pub shared_prefixes: Vec<SharedPrefix>,
}

impl<'a> Draft<'a> {
    pub fn new(
        transcript: &'a Transcript<'a>,
        stored_edits: &Edits,
        memory: &'a Memory,
        inputs: PlanInputs<'a>,
        retrieved: &'a Retrieved,
    ) -> Self {
        let mut view = View::new(transcript, stored_edits, inputs.rules);
        view.count_thinking(transcript, &memory.thinking, inputs.rules.thinking);
        let fresh = (transcript.newest_start()..transcript.items.len())
            .filter(|&index| matches!(transcript.items[index].kind, Kind::Result | Kind::Prompt))
            .filter(|&index| view.edit(index, Slot::First).is_none())
            .collect();
        Self {
            transcript,
            memory,
            cache: memory.cache_in(inputs.rules.tier),
            rules: inputs.rules,
            policy: inputs.policy,
            record: inputs.record,
            now: inputs.now,
            retrieved,
            fresh,
            view,
            blocks: OnceCell::new(),
            way_back: WayBack::of(transcript),
            new_edits: Vec::new(),
            originals: Vec::new(),
            decisions: Vec::new(),
            looks_back: None,
            hints: HintUse::default(),
            summary_job: None,
            summary_too_long: false,
            marks: Vec::new(),
            marks_as_placed: None,
            cache_key: None,
            shared_prefixes: Vec::new(),
        }
    }

    pub fn items(&self) -> &'a [Item<'a>] {
        &self.transcript.items
    }

    /// The prompt's blocks, with all edits so far.
    pub fn blocks(&self) -> &[Block] {
        self.blocks.get_or_init(|| self.view.blocks(self.transcript))
    }

    pub fn take_blocks(&mut self) -> Vec<Block> {
        self.blocks.take().unwrap_or_else(|| self.view.blocks(self.transcript))
    }

    pub fn allows(&self, lever: Lever) -> bool {
        let Self { rules, policy, record, now, .. } = *self;
        PlanInputs { rules, policy, record, now }.allows(lever, self.memory)
    }

    /// Whether this request adds a turn to the conversation's last.
    pub fn adds_turn(&self) -> bool {
        let previous = self.memory.previous.as_ref();
        previous.is_some_and(|previous| self.transcript.turns() > previous.turns)
    }

    /// Whether this is a conversation, and not a series of single calls that share examples.
    pub fn is_under_way(&self) -> bool {
        let joins_a_task = self.memory.previous.is_none() && self.transcript.is_mid_task();
        self.memory.has_gone_on || self.adds_turn() || joins_a_task
    }

    /// Whether there is evidence that another call will build on this one. Nothing is spent ahead without.
    pub fn is_likely_to_go_on(&self) -> bool {
        self.is_under_way() || self.record.conversations_go_on(self.rules.is_coding_agent)
    }

    /// How many more calls to expect of this conversation.
    pub fn calls_left(&self) -> f64 {
        self.record.habits.calls_left(self.transcript.turns(), self.rules.is_main)
    }

    /// Whether levers may change what the model sees.
    pub fn may_edit_content(&self) -> bool {
        self.policy.mode == Mode::Full && !self.transcript.remote_history
    }

    /// Whether a new edit changes history that has already gone up.
    pub fn compacts(&self) -> bool {
        self.new_edits.iter().any(|edit| edit.compacts())
    }

    pub fn has_new_summary(&self) -> bool {
        self.new_edits.iter().any(|edit| edit.slot() == Slot::Summary)
    }

    /// `tokens` is the rough size of what then goes up.
    pub fn edit(&mut self, index: usize, change: Change, tokens: u64) {
        let originals = originals_of(&self.items()[index], &change);
        self.edit_with_originals(index, change, tokens, originals);
    }

    /// `originals` are the ids of the texts that it changes.
    pub fn edit_with_originals(
        &mut self,
        index: usize,
        change: Change,
        tokens: u64,
        originals: Vec<String>,
    ) {
        let item = &self.items()[index];
        let mut edit = Edit::new(item.place, change, tokens);
        if edit.change != Change::Whole {
            edit.origin = Some(Box::new(self.origin_of(index, &edit, originals)));
        }
        // These speak of the turns before them, and must not land on the same words in another branch.
        if matches!(edit.slot(), Slot::Note | Slot::Summary) {
            edit.place = item.anchor;
        }
        let edit = Arc::new(edit);
        self.view.apply(self.transcript, index, edit.clone());
        self.blocks.take();
        self.new_edits.push(edit);
    }

    /// `edit` is about to be made to that item.
    fn origin_of(&self, index: usize, edit: &Edit, originals: Vec<String>) -> EditOrigin {
        let item = &self.items()[index];
        let before = match edit.slot() {
            Slot::First | Slot::Removal => self.view.tokens(index),
            Slot::Note => 0,
            Slot::Summary => {
                let earlier = self.blocks().iter().filter(|block| block.item < index);
                earlier
                    .filter(|block| self.items()[block.item].turn > 0)
                    .map(|block| block.tokens)
                    .sum()
            }
        };
        EditOrigin {
            at: self.now,
            turn: item.turn,
            tool: item.source(),
            subject: item.subject().to_owned(),
            tokens_before: self.provider_tokens(before),
            tokens_after: self.provider_tokens(edit.tokens),
            originals,
        }
    }

    /// What goes up whole now must stay whole, whatever the settings are later.
    pub fn record_unedited_as_whole(&mut self) {
        for index in std::mem::take(&mut self.fresh) {
            if self.view.edit(index, Slot::First).is_none() {
                self.edit(index, Change::Whole, self.items()[index].tokens);
            }
        }
    }

    pub fn explain(&mut self, lever: Lever, reason: String) {
        self.decisions.push(Decision { lever, reason });
    }

    /// The provider's tokens for each rough one.
    pub fn ratio(&self) -> f64 {
        self.memory.ratio.unwrap_or_else(|| assumed_ratio(&self.transcript.model))
    }

    pub fn provider_tokens(&self, rough: u64) -> u64 {
        (rough as f64 * self.ratio()) as u64
    }

    pub fn cost(&self, rough: Tokens) -> Money {
        self.rules.cost(rough.scaled(self.ratio()))
    }

    /// Sets text aside for storing, and returns its id.
    pub fn keep_original(&mut self, text: String) -> String {
        let id = Original::id_of(&text);
        self.originals.push(Original { id: id.clone(), text });
        id
    }

    /// Tells the model how to get all of a result's text, if it can. To repeat the call is a way
    /// only if that is known to change nothing.
    pub fn way_back_to(&self, result: &Item, id: &str) -> Option<String> {
        let for_the_model = match self.way_back {
            Some(way_back) => way_back.to_output(id),
            None if result.changes_nothing() => "Repeating this call returns it all.".to_owned(),
            None => return None,
        };
        Some(format!("{for_the_model} For the user: bursar expand {id}"))
    }

    /// The item that a note may follow: the newest from the user's side, if it has never gone up.
    pub fn note_place(&self) -> Option<usize> {
        self.urgent_note_place().filter(|last| self.fresh.contains(last))
    }

    /// The same for a note that the model must not go without, as after a rewind to an item that
    /// has gone up. No thinking follows that item, so none is voided.
    pub fn urgent_note_place(&self) -> Option<usize> {
        let last = self.items().iter().rposition(|item| item.kind != Kind::System)?;
        let is_users = matches!(self.items()[last].kind, Kind::Prompt | Kind::Result);
        let takes_note = is_users && !self.transcript.results_only;
        (takes_note && !self.policy.cannot_store).then_some(last)
    }

    /// Appends text to the newest turn, followed by the texts of the `carried` items. It joins any
    /// note that is there already.
    pub fn append_note(
        &mut self,
        index: usize,
        addition: &str,
        carried: &[usize],
        mut attached: Vec<Attached>,
    ) {
        let mut text = String::new();
        let mut carry = Vec::new();
        let mut declare = Vec::new();
        let mut tokens = FRAMING_TOKENS;
        if let Some(note) = self.view.edit(index, Slot::Note)
            && let Change::Note { text: said, carry: words, attached: code, declare: declared } =
                &note.change
        {
            text = format!("{said}\n");
            carry.clone_from(words);
            declare.clone_from(declared);
            attached.extend_from_slice(code);
            tokens = note.tokens;
        }
        text.push_str(addition);
        tokens += rough_tokens(addition.as_bytes());
        for item in carried.iter().map(|&carried| &self.items()[carried]) {
            let list = if item.kind == Kind::System { &mut declare } else { &mut carry };
            list.push(item.place);
            tokens += item.tokens;
        }
        self.edit(index, Change::Note { text, carry, attached, declare }, tokens);
    }
}

fn originals_of(item: &Item, change: &Change) -> Vec<String> {
    match change {
        Change::Trimmed { parts, .. } => {
            let changed = item.texts.iter().zip(parts).filter(|(_, recipe)| recipe.is_some());
            changed.map(|(text, _)| Original::id_of(&text.text())).collect()
        }
        Change::Cleared(_) | Change::ClearedByProvider => {
            vec![Original::id_of(&item.original())]
        }
        _ => Vec::new(),
    }
}
