//! A transcript as the model sees it once the edits are applied.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Backend, Change, Edit, Edits, Lever, ModelRules, Slot};
use crate::digest::Digest;
use crate::transcript::{Item, Kind, Transcript};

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

/// Which edits to apply. Comparing the depths tells what each lever saves.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Untouched,
    FirstSight,
    All,
}

#[derive(Clone)]
pub struct View {
    slots: Vec<[Option<Arc<Edit>>; 4]>,
    /// The newest summary, and the index of the first item that follows it.
    summary: Option<(usize, Arc<Edit>)>,
}

impl View {
    pub fn new(transcript: &Transcript, edits: &Edits, terms: &ModelRules) -> Self {
        // To stop asking the provider to clear leaves the history itself as it was.
        let asks_provider = terms.backend == Backend::Anthropic
            && terms.allows(Lever::Clearing)
            && !transcript.agent_compacts;
        let mut view =
            Self { slots: vec![Default::default(); transcript.items.len()], summary: None };
        for (at, item) in transcript.items.iter().enumerate() {
            for edit in edits.at(item.place) {
                if asks_provider || edit.change != Change::ClearedByProvider {
                    view.apply(transcript, at, edit.clone());
                }
            }
        }
        view
    }

    pub fn apply(&mut self, transcript: &Transcript, at: usize, edit: Arc<Edit>) {
        if edit.slot() == Slot::Summary {
            let in_turn =
                transcript.items[..at].iter().rev().take_while(|item| item.by_model).count();
            self.summary = Some((at - in_turn, edit.clone()));
        }
        let slot = edit.slot() as usize;
        self.slots[at][slot] = Some(edit).filter(|edit| edit.change != Change::Returned);
    }

    pub fn edit(&self, at: usize, slot: Slot) -> Option<&Edit> {
        self.slots[at][slot as usize].as_deref()
    }

    pub fn change(&self, at: usize, slot: Slot) -> Option<&Change> {
        self.edit(at, slot).map(|edit| &edit.change)
    }

    pub fn summary(&self) -> Option<(usize, &Edit)> {
        self.summary.as_ref().map(|(kept, edit)| (*kept, edit.as_ref()))
    }

    /// The index of the first item that no summary covers.
    pub fn first_kept(&self) -> usize {
        self.summary().map_or(0, |(kept, _)| kept)
    }

    /// Whether a summary has taken the item's place. Our own summaries leave the user's words and
    /// all instructions standing; the provider's replaces every message.
    pub fn summarised(&self, at: usize, item: &Item) -> bool {
        match self.summary() {
            Some((kept, _)) if at >= kept => false,
            Some((_, Edit { change: Change::SignedSummary(_), .. })) => item.message.exists(),
            Some(_) => item.by_model || item.kind == Kind::Result,
            None => false,
        }
    }

    pub fn removed(&self, at: usize, item: &Item) -> bool {
        self.edit(at, Slot::Removal).is_some() || self.summarised(at, item)
    }

    /// What the note after the item holds from the index.
    pub fn attached(&self, at: usize) -> &[super::Attached] {
        match self.change(at, Slot::Note) {
            Some(Change::Note { attached, .. }) => attached,
            _ => &[],
        }
    }

    pub fn cleared_by_provider(&self, at: usize) -> bool {
        self.change(at, Slot::Removal) == Some(&Change::ClearedByProvider)
    }

    /// Whether the model sees all that the item says.
    pub fn intact(&self, at: usize, item: &Item) -> bool {
        let shortened = matches!(
            self.change(at, Slot::First),
            Some(Change::Trimmed { cut: true, .. } | Change::Pointer { .. })
        );
        !shortened && !self.removed(at, item)
    }

    /// The item's rough size with its edits.
    pub fn tokens(&self, at: usize, item: &Item) -> u64 {
        self.edit(at, Slot::Removal)
            .or(self.edit(at, Slot::First))
            .map_or(item.tokens, |edit| edit.tokens)
    }

    /// The edit that gives the item's strings new texts, if one does.
    pub fn rewording(&self, at: usize) -> Option<&Arc<Edit>> {
        let [first, removal, ..] = &self.slots[at];
        let cleared = removal.as_ref().filter(|edit| matches!(edit.change, Change::Cleared(_)));
        cleared.or(first.as_ref().filter(|edit| edit.change != Change::Whole))
    }

    /// What goes into each of the item's strings, or `None` where the agent's bytes stay.
    pub fn new_texts(&self, transcript: &Transcript, at: usize) -> Vec<Option<String>> {
        let item = &transcript.items[at];
        let alone = |text: String| {
            // Providers refuse empty text, so the other parts keep a mark.
            let rest =
                std::iter::repeat_n(Some("-".to_owned()), item.texts.len().saturating_sub(1));
            std::iter::once(Some(text)).chain(rest).collect()
        };
        match self.rewording(at).map(|edit| &edit.change) {
            Some(Change::Cleared(recipe)) => alone(recipe.render(&item.text())),
            Some(Change::Pointer { text, .. }) => alone(text.clone()),
            Some(Change::Restored { read }) => {
                let read = text_at(transcript, *read);
                alone(format!(
                    "{}\n[bursar: that earlier result was cleared, so here it is again]\n{read}",
                    item.text()
                ))
            }
            Some(Change::Trimmed { parts, .. }) => parts
                .iter()
                .zip(&item.texts)
                .map(|(recipe, text)| Some(recipe.as_ref()?.render(&text.text())))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The text of the note that follows the item.
    pub fn note(&self, transcript: &Transcript, at: usize) -> Option<String> {
        let Some(Change::Note { text, carry, .. }) =
            self.change(at, Slot::Note).filter(|_| at >= self.first_kept())
        else {
            return None;
        };
        Some(
            carry
                .iter()
                .fold(text.clone(), |note, place| note + "\n\n" + &text_at(transcript, *place)),
        )
    }

    pub fn blocks(&self, transcript: &Transcript) -> Vec<Block> {
        self.blocks_at(transcript, Depth::All)
    }

    pub fn blocks_at(&self, transcript: &Transcript, depth: Depth) -> Vec<Block> {
        let mut blocks: Vec<Block> = Vec::with_capacity(transcript.items.len() + 1);
        let (mut prefix, mut end, mut position) = (Digest::of(&transcript.model), 0, 0);
        let preamble = transcript.preamble();
        let mut push = |item: usize, part: Part, tokens: u64, digest: Digest, joins_run: bool| {
            prefix =
                prefix.and(if item < preamble { digest } else { digest.and(transcript.settings) });
            end += tokens;
            position += u32::from(!joins_run);
            blocks.push(Block { item, part, tokens, end, prefix, position });
        };
        let all = depth == Depth::All;
        for (at, item) in transcript.items.iter().enumerate() {
            if let Some((_, summary)) = self.summary().filter(|(kept, _)| all && *kept == at) {
                push(at, Part::Summary, summary.tokens, summary.place, false);
            }
            if all
                && (self.summarised(at, item)
                    || self.change(at, Slot::Removal) == Some(&Change::Omitted))
            {
                continue;
            }
            let first = self
                .edit(at, Slot::First)
                .filter(|edit| depth > Depth::Untouched && edit.change != Change::Whole);
            let (tokens, digest) = match self.edit(at, Slot::Removal).filter(|_| all).or(first) {
                Some(edit) => (edit.tokens, item.digest.and(Digest(edit.slot() as u64))),
                None => (item.tokens, item.digest),
            };
            let joins_run = matches!(item.kind, Kind::Call | Kind::Result)
                && at > 0
                && transcript.items[at - 1].kind == item.kind;
            push(at, Part::Item, tokens, digest, joins_run);
            // Attached code is added at first sight.
            if let Some(note) = self.edit(at, Slot::Note).filter(|_| {
                if all {
                    at >= self.first_kept()
                } else {
                    depth > Depth::Untouched && !self.attached(at).is_empty()
                }
            }) {
                push(at, Part::Note, note.tokens, note.place, false);
            }
        }
        blocks
    }
}

fn text_at<'a>(transcript: &'a Transcript, place: Digest) -> Cow<'a, str> {
    transcript.items.iter().find(|item| item.place == place).map_or(Cow::Borrowed(""), Item::text)
}

pub fn size(blocks: &[Block]) -> u64 {
    blocks.last().map_or(0, |block| block.end)
}
