//! Where the old turns end and the recent ones begin.

use crate::planner::draft::Draft;
use crate::planner::queries::age;
use crate::planner::summary_job::Author;
use crate::planner::view::size;
use crate::transcript::{InCompaction, Item, Kind};

pub struct Split<'a> {
    /// The items that no earlier summary covers, and this one would.
    pub old: &'a [Item<'a>],
    pub first_kept: usize,
    /// The item of the first recent turn that the summary is keyed by.
    pub key_item: usize,
}

impl<'a> Split<'a> {
    /// At the earliest turn that leaves no more than a quarter of the limit, or else at the last.
    pub fn within(draft: &Draft<'a>, limit: u64) -> Option<Self> {
        let items = draft.items();
        let mut kept_tokens = 0;
        let mut first_kept = None;
        for index in (draft.view.first_kept() + 1..items.len()).rev() {
            kept_tokens += draft.view.tokens(index);
            if first_kept.is_some() && draft.provider_tokens(kept_tokens) > limit / 4 {
                break;
            }
            let starts_turn = items[index].by_model && !items[index - 1].by_model;
            if starts_turn && items[index].turn > 1 {
                first_kept = Some(index);
            }
        }
        Self::at(draft, first_kept?)
    }

    pub fn keeping_turns(draft: &Draft<'a>, turns: u32) -> Option<Self> {
        let first_kept = draft.items().partition_point(|item| age(draft, item) >= turns);
        let leaves_old_turns = draft.items().get(first_kept)?.turn > 1;
        if !leaves_old_turns || first_kept <= draft.view.first_kept() {
            return None;
        }
        Self::at(draft, first_kept)
    }

    fn at(draft: &Draft<'a>, first_kept: usize) -> Option<Self> {
        let items = draft.items();
        // Agents drop thinking at times, so it makes a poor key.
        let key_item =
            (first_kept..items.len()).find(|&index| items[index].kind != Kind::Thinking)?;
        let old = &items[draft.view.first_kept()..first_kept];
        items[key_item].by_model.then_some(Self { old, first_kept, key_item })
    }

    /// Whether a summary frees a quarter of the prompt.
    pub fn frees_enough(&self, draft: &Draft) -> bool {
        let is_replaced = |item: &Item| item.by_model || item.kind == Kind::Result;
        let old_blocks = draft.blocks().iter().filter(|block| block.item < self.first_kept);
        let replaced = old_blocks.filter(|block| is_replaced(&draft.items()[block.item]));
        let freed: u64 = replaced.map(|block| block.tokens).sum();
        freed >= size(draft.blocks()) / 4
    }

    /// Whether that author's summary would replace nothing that we do not understand.
    pub fn is_safe_for(&self, author: Author) -> bool {
        let is_unknown = |item: &Item| {
            let is_handled =
                author == Author::OpenAi && item.in_compaction != InCompaction::Unknown;
            (item.must_keep || !item.by_model) && !is_handled
        };
        !self.old.iter().any(|item| match item.kind {
            Kind::Other => is_unknown(item),
            Kind::System => item.must_keep,
            _ => false,
        })
    }
}
