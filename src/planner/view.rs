//! A transcript as the model sees it once the edits are applied.

use std::borrow::Cow;
use std::sync::Arc;

use super::edit::{Attached, Change, Edit, Edits, Excerpt, Slot, Slots};
use super::model_rules::{Backend, ModelRules, Thinking};
use crate::digest::Digest;
use crate::transcript::{InCompaction, Item, Kind, Transcript};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Item,
    Note,
    Summary,
}

/// One block of the prompt that the provider caches.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub item: usize,
    pub part: Part,
    pub tokens: u64,
    /// The size and the digest of the prompt up to and including this block.
    pub end: u64,
    pub prefix: Digest,
    /// Its place as a cache look-up counts: a run of calls, or of results, is one.
    pub position: u32,
}

/// The rough tokens of a prompt.
pub fn size(blocks: &[Block]) -> u64 {
    blocks.last().map_or(0, |block| block.end)
}

/// Which edits to apply. Comparing the depths tells what each lever saves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Untouched,
    FirstSight,
    All,
}

/// Its methods take the index of an item in the transcript.
#[derive(Clone)]
pub struct View {
    slots: Vec<Slots>,
    /// Each item's rough size without edits, as the provider counts its thinking.
    sizes: Vec<u64>,
    /// The newest summary.
    summary: Option<Arc<Edit>>,
    first_kept: usize,
}

impl View {
    pub fn new(transcript: &Transcript, edits: &Edits, rules: &ModelRules) -> Self {
        let asks_provider = rules.backend == Backend::Anthropic && !transcript.agent_compacts;
        let may_be_by_openai = matches!(rules.price.provider.as_deref(), None | Some("openai"));
        let slots = vec![Slots::default(); transcript.items.len()];
        let sizes = transcript.items.iter().map(|item| item.tokens).collect();
        let mut view = Self { slots, sizes, summary: None, first_kept: 0 };
        for (index, item) in transcript.items.iter().enumerate() {
            for edit in edits.at(item.place).chain(edits.at(item.anchor)) {
                let applies = match &edit.change {
                    Change::ClearedByProvider => asks_provider,
                    // After a switch to another maker's model, only the turns themselves can be read.
                    Change::SignedSummary(_) => rules.backend == Backend::Anthropic,
                    Change::Compacted { .. } => transcript.takes_compaction && may_be_by_openai,
                    // An agent that has pruned the copy has changed the prompt from there on anyway.
                    Change::Pointer { copy, .. } => find_before(transcript, index, *copy).is_some(),
                    Change::Recalled { excerpts, .. } => {
                        let mut sources = excerpts.iter().flat_map(|excerpt| &excerpt.source);
                        sources.all(|source| find_before(transcript, index, source.place).is_some())
                    }
                    _ => true,
                };
                if applies {
                    view.apply(transcript, index, edit.clone());
                }
            }
        }
        view.close_gaps_in_cleared_thinking(transcript);
        view
    }

    /// A rewind takes some thinking back, and the branch that it left would then have a gap.
    fn close_gaps_in_cleared_thinking(&mut self, transcript: &Transcript) {
        let mut later_edit = None;
        for (index, item) in transcript.items.iter().enumerate().rev() {
            let removal = &mut self.slots[index][Slot::Removal as usize];
            match removal {
                Some(edit) if edit.change == Change::ThinkingCleared => {
                    later_edit.get_or_insert_with(|| edit.clone());
                }
                None if item.kind == Kind::Thinking => removal.clone_from(&later_edit),
                _ => {}
            }
        }
    }

    /// Sizes the thinking, which is mostly hidden. `reported` has its rough tokens for each turn.
    pub fn count_thinking(&mut self, transcript: &Transcript, reported: &[u32], rule: Thinking) {
        let items = &transcript.items;
        let last_prompt = items.iter().rposition(|item| item.kind == Kind::Prompt).unwrap_or(0);
        let mut start = 0;
        for turn in items.chunk_by(|one, next| one.turn == next.turn) {
            let indexes = start..start + turn.len();
            start = indexes.end;
            let thinking = indexes.filter(|&index| items[index].kind == Kind::Thinking);
            let Some(first) = thinking.clone().next() else { continue };
            if rule == Thinking::Dropped && first < last_prompt {
                for index in thinking {
                    self.sizes[index] = 0;
                }
            } else if let Some(&reported) = reported.get(items[first].turn as usize - 1) {
                let visible: u64 = thinking.map(|index| items[index].tokens).sum();
                self.sizes[first] += u64::from(reported).saturating_sub(visible);
            }
        }
    }

    pub fn apply(&mut self, transcript: &Transcript, index: usize, edit: Arc<Edit>) {
        if edit.slot() == Slot::Summary {
            let before = transcript.items[..index].iter().rev();
            let earlier_in_turn = before.take_while(|item| item.by_model).count();
            self.first_kept = index - earlier_in_turn;
            self.summary = Some(edit.clone());
        }
        let slot = &mut self.slots[index][edit.slot() as usize];
        *slot = if edit.change == Change::Returned { None } else { Some(edit) };
    }

    pub fn edit(&self, index: usize, slot: Slot) -> Option<&Arc<Edit>> {
        self.slots[index][slot as usize].as_ref()
    }

    pub fn change(&self, index: usize, slot: Slot) -> Option<&Change> {
        self.edit(index, slot).map(|edit| &edit.change)
    }

    pub fn summary(&self) -> Option<&Change> {
        self.summary.as_ref().map(|edit| &edit.change)
    }

    pub fn has_signed_summary(&self) -> bool {
        matches!(self.summary(), Some(Change::SignedSummary(_)))
    }

    /// Whether the summary is OpenAI's, which leaves the user's messages where they are.
    pub fn is_compacted(&self) -> bool {
        matches!(self.summary(), Some(Change::Compacted { .. }))
    }

    /// The index of the first item that no summary covers.
    pub fn first_kept(&self) -> usize {
        self.first_kept
    }

    /// Whether a summary has taken the item's place. Anthropic's replaces every message; the others
    /// leave the user's words and all instructions standing.
    pub fn summarised(&self, index: usize, item: &Item) -> bool {
        if index >= self.first_kept {
            false
        } else if self.has_signed_summary() {
            item.message.exists()
        } else {
            let is_covered = self.is_compacted() && item.in_compaction == InCompaction::Replaced;
            item.by_model || item.kind == Kind::Result || is_covered
        }
    }

    pub fn removed(&self, index: usize, item: &Item) -> bool {
        self.edit(index, Slot::Removal).is_some() || self.summarised(index, item)
    }

    /// Whether our own text in the note after the item holds those words.
    pub fn note_says(&self, index: usize, words: &str) -> bool {
        match self.change(index, Slot::Note) {
            Some(Change::Note { text, .. }) => text.contains(words),
            _ => false,
        }
    }

    /// What the note after the item holds from the index.
    pub fn attached(&self, index: usize) -> &[Attached] {
        match self.change(index, Slot::Note) {
            Some(Change::Note { attached, .. }) => attached,
            _ => &[],
        }
    }

    /// The place of the copy that we point to in the item's stead.
    pub fn pointer_target(&self, index: usize) -> Option<Digest> {
        match self.change(index, Slot::First) {
            Some(Change::Pointer { copy, .. }) => Some(*copy),
            _ => None,
        }
    }

    pub fn cleared_by_provider(&self, index: usize) -> bool {
        self.change(index, Slot::Removal) == Some(&Change::ClearedByProvider)
    }

    pub fn omitted(&self, index: usize) -> bool {
        matches!(self.change(index, Slot::Removal), Some(Change::Omitted | Change::ThinkingCleared))
    }

    /// Whether recalled text stands in place of the item, so that any failure of its call is void.
    pub fn is_replaced_by_recall(&self, index: usize) -> bool {
        matches!(
            self.change(index, Slot::First),
            Some(Change::Recalled { keeps_result: false, .. })
        )
    }

    /// Whether the model sees all that the item says.
    pub fn intact(&self, index: usize, item: &Item) -> bool {
        let shortened = matches!(
            self.change(index, Slot::First),
            Some(Change::Trimmed { cut: true, .. } | Change::Pointer { .. })
        );
        !shortened && !self.removed(index, item)
    }

    /// The item's rough size without its edits.
    pub fn own_tokens(&self, index: usize) -> u64 {
        self.sizes[index]
    }

    /// The item's rough size with its edits.
    pub fn tokens(&self, index: usize) -> u64 {
        self.edit_at(index, Depth::All).map_or(self.sizes[index], |edit| edit.tokens)
    }

    /// The places of the items whose texts a note in view, or the summary, repeats.
    pub fn carried(&self) -> Vec<Digest> {
        let mut carried = match self.summary() {
            Some(Change::Compacted { carry, .. }) => carry.clone(),
            _ => Vec::new(),
        };
        for index in self.first_kept..self.slots.len() {
            if let Some(Change::Note { carry, declare, .. }) = self.change(index, Slot::Note) {
                carried.extend(carry.iter().chain(declare));
            }
        }
        carried
    }

    pub fn is_carried(&self, item: &Item) -> bool {
        self.carried().contains(&item.place)
    }

    /// The results that stay word for word beside OpenAI's compaction.
    pub fn carried_by_summary<'a>(&self, transcript: &'a Transcript) -> Vec<&'a Item<'a>> {
        let Some(Change::Compacted { carry, .. }) = self.summary() else { return Vec::new() };
        let old = &transcript.items[..self.first_kept];
        old.iter().filter(|item| carry.contains(&item.place)).collect()
    }

    /// The edit with which the item first went up, unless it went up whole.
    fn first_sight_edit(&self, index: usize) -> Option<&Arc<Edit>> {
        self.edit(index, Slot::First).filter(|edit| edit.change != Change::Whole)
    }

    /// The edit that gives the item's strings new texts, if one does.
    pub fn rewording(&self, index: usize) -> Option<&Arc<Edit>> {
        let removal = self.edit(index, Slot::Removal);
        let stub = removal.filter(|edit| matches!(edit.change, Change::Cleared(_)));
        stub.or(self.first_sight_edit(index))
    }

    /// What goes into each of the item's strings, or `None` where the agent's bytes stay.
    pub fn new_texts(&self, transcript: &Transcript, index: usize) -> Vec<Option<String>> {
        let item = &transcript.items[index];
        let text = match self.rewording(index).map(|edit| &edit.change) {
            Some(Change::Trimmed { parts, .. }) => {
                let pairs = parts.iter().zip(item.texts.iter());
                return pairs
                    .map(|(part, text)| Some(part.as_ref()?.render(&text.text())))
                    .collect();
            }
            Some(Change::Cleared(recipe)) => recipe.render(&item.text()),
            Some(Change::Pointer { text, .. }) => text.clone(),
            Some(Change::Restored { read }) => format!(
                "{}\n[bursar: that earlier result was cleared, so here it is again]\n{}",
                item.text(),
                text_before(transcript, index, *read)
            ),
            Some(Change::Recalled { excerpts, keeps_result }) => {
                let own = keeps_result.then(|| item.text().into_owned());
                let recalled = excerpts.iter().map(|excerpt| render(transcript, index, excerpt));
                own.into_iter().chain(recalled).collect::<Vec<_>>().join("\n")
            }
            _ => return Vec::new(),
        };
        // Providers refuse empty text, so the other parts keep a mark.
        let mut texts = vec![Some(text)];
        texts.resize(item.texts.len().max(1), Some("-".to_owned()));
        texts
    }

    /// The text of the note that follows the item.
    pub fn note(&self, transcript: &Transcript, index: usize) -> Option<String> {
        let Change::Note { text, carry, .. } = &self.note_at(index, Depth::All)?.change else {
            return None;
        };
        let mut note = text.clone();
        for place in carry {
            note.push_str("\n\n");
            note.push_str(&text_before(transcript, index + 1, *place));
        }
        Some(note)
    }

    /// The texts of the system message that follows the item's own.
    pub fn declared<'a>(&self, transcript: &'a Transcript, index: usize) -> Vec<Cow<'a, str>> {
        let note = self.note_at(index, Depth::All).map(|note| &note.change);
        let Some(Change::Note { declare, .. }) = note else { return Vec::new() };
        let texts = declare.iter().map(|place| text_before(transcript, index, *place));
        texts.filter(|text| !text.is_empty()).collect()
    }

    fn note_at(&self, index: usize, depth: Depth) -> Option<&Arc<Edit>> {
        let note = self.edit(index, Slot::Note)?;
        let is_sent = match depth {
            Depth::Untouched => false,
            // Attached code is added at first sight.
            Depth::FirstSight => !self.attached(index).is_empty(),
            Depth::All => index >= self.first_kept,
        };
        is_sent.then_some(note)
    }

    /// The edit that gives the item its form at that depth.
    fn edit_at(&self, index: usize, depth: Depth) -> Option<&Arc<Edit>> {
        match depth {
            Depth::Untouched => None,
            Depth::FirstSight => self.first_sight_edit(index),
            Depth::All => self.edit(index, Slot::Removal).or(self.first_sight_edit(index)),
        }
    }

    pub fn blocks(&self, transcript: &Transcript) -> Vec<Block> {
        self.blocks_at(transcript, Depth::All)
    }

    pub fn blocks_at(&self, transcript: &Transcript, depth: Depth) -> Vec<Block> {
        let mut prompt = PromptBuilder::new(transcript);
        for (index, item) in transcript.items.iter().enumerate() {
            if depth == Depth::All {
                if let Some(summary) = &self.summary
                    && index == self.first_kept
                {
                    prompt.push(index, Part::Summary, summary.tokens, summary.place);
                }
                if self.summarised(index, item) || self.omitted(index) {
                    continue;
                }
            }
            match self.edit_at(index, depth) {
                Some(edit) => {
                    let digest = item.digest.and(Digest(edit.slot() as u64));
                    prompt.push(index, Part::Item, edit.tokens, digest);
                }
                None => prompt.push(index, Part::Item, self.sizes[index], item.digest),
            }
            if let Some(note) = self.note_at(index, depth) {
                prompt.push(index, Part::Note, note.tokens, note.place);
            }
        }
        prompt.blocks
    }
}

/// Keeps the running size, digest and position of a prompt.
struct PromptBuilder<'a> {
    transcript: &'a Transcript<'a>,
    preamble: usize,
    blocks: Vec<Block>,
    end: u64,
    prefix: Digest,
    position: u32,
}

impl<'a> PromptBuilder<'a> {
    fn new(transcript: &'a Transcript<'a>) -> Self {
        Self {
            transcript,
            preamble: transcript.preamble_len(),
            blocks: Vec::with_capacity(transcript.items.len() + 1),
            end: 0,
            prefix: Digest::of(&transcript.model),
            position: 0,
        }
    }

    fn push(&mut self, item: usize, part: Part, tokens: u64, mut digest: Digest) {
        // A change of settings loses the cached messages, and not the tools or the instructions.
        if item >= self.preamble {
            digest = digest.and(self.transcript.settings);
        }
        self.prefix = self.prefix.and(digest);
        self.end += tokens;
        if part != Part::Item || !self.continues_run(item) {
            self.position += 1;
        }
        let Self { end, prefix, position, .. } = *self;
        self.blocks.push(Block { item, part, tokens, end, prefix, position });
    }

    fn continues_run(&self, index: usize) -> bool {
        let [.., before, item] = &self.transcript.items[..=index] else { return false };
        matches!(item.kind, Kind::Call | Kind::Result) && before.kind == item.kind
    }
}

/// The index of the item at that place, if it comes before the index `end`.
pub fn find_before(transcript: &Transcript, end: usize, place: Digest) -> Option<usize> {
    transcript.items[..end].iter().rposition(|item| item.place == place)
}

fn render(transcript: &Transcript, end: usize, excerpt: &Excerpt) -> String {
    let original = excerpt.source.as_ref().and_then(|source| {
        let result = find_before(transcript, end, source.place)?;
        source.text_in(&transcript.items[result])
    });
    excerpt.recipe.render(&original.unwrap_or_default())
}

/// Only earlier items count, so that nothing that is appended can change what was sent.
fn text_before<'a>(transcript: &'a Transcript, end: usize, place: Digest) -> Cow<'a, str> {
    let found = find_before(transcript, end, place);
    found.map_or(Cow::Borrowed(""), |index| transcript.items[index].text())
}
