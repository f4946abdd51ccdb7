//! Where cache markers go. The agent's own always stay.

use super::model::{Mark, REACH};
use crate::planner::draft::Draft;
use crate::planner::edit::Slot;
use crate::planner::lever::Lever;
use crate::planner::model_rules::Scheme;
use crate::planner::policy::Mode;
use crate::planner::view::{Block, Part, View, size};
use crate::transcript::{Kind, Lifetime};

const MAX_MARKERS: usize = 4;
/// An entry that ends on a block that takes no marker is marked within this many blocks of its end.
const NEAR_ENTRY_BLOCKS: usize = 4;

/// The markers that the request has without us, in prompt order.
pub fn of_agent(draft: &Draft, blocks: &[Block]) -> Vec<Mark> {
    let mut marks = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        if block.part == Part::Item
            && let Some(lifetime) = draft.items()[block.item].marker
        {
            marks.push(Mark { block: index, lifetime, ours: false });
        }
    }
    let implicit = (draft.rules.cache.scheme == Scheme::Breakpoints).then_some(Lifetime::Short);
    if let Some(lifetime) = draft.transcript.automatic_marker.or(implicit)
        && !blocks.is_empty()
    {
        marks.push(Mark { block: blocks.len() - 1, lifetime, ours: false });
    }
    marks
}

/// Whether this request may have its markers changed at all.
pub fn may_change(draft: &Draft) -> bool {
    let is_understood = !draft.transcript.unclear_markers && !draft.transcript.remote_history;
    let is_allowed = draft.policy.mode > Mode::Observe && draft.rules.takes_markers();
    is_understood && is_allowed && draft.allows(Lever::Markers)
}

fn takes_marker(draft: &Draft, block: &Block) -> bool {
    let item = &draft.items()[block.item];
    let is_before_summary = item.message.exists() && block.item < draft.view.first_kept();
    let is_rebuilt_for_summary = is_before_summary && !draft.view.is_compacted();
    // OpenAI takes breakpoints on input only.
    let is_refused = draft.rules.cache.scheme == Scheme::Breakpoints && item.by_model;
    let has_target = block.part == Part::Item && item.marker_target.exists();
    has_target && !is_rebuilt_for_summary && !is_refused
}

/// The last block at or before `limit` that can take a marker.
fn last_markable(draft: &Draft, blocks: &[Block], limit: usize) -> Option<usize> {
    blocks.get(..=limit)?.iter().rposition(|block| takes_marker(draft, block))
}

/// The block that ends the part of the prompt which the next clearing will leave as it is. An entry
/// there spares that part from being written again.
pub fn cleared_end(draft: &Draft, view: &View, blocks: &[Block]) -> Option<usize> {
    let is_cleared = |block: &Block| view.edit(block.item, Slot::Removal).is_some();
    let is_thinking = |block: &Block| draft.items()[block.item].kind == Kind::Thinking;
    let clears_thinking = (0..draft.items().len()).any(|index| view.omitted(index));
    // Thinking stays longer than results do, and goes from the start.
    let first_thinking = blocks.iter().position(is_thinking).filter(|_| clears_thinking);
    let end = match first_thinking {
        Some(first) => first.checked_sub(1)?,
        None => blocks.iter().rposition(is_cleared)?,
    };
    last_markable(draft, blocks, end)
}

/// If the agent replaced the end of its last request, the last block that the two share.
pub fn replaced_end(draft: &Draft, blocks: &[Block]) -> Option<usize> {
    let previous = &draft.memory.previous.as_ref()?.prefixes;
    let shared = previous.shared(blocks);
    let agent_replaced = shared < previous.blocks() && !draft.compacts();
    if agent_replaced { shared.checked_sub(1) } else { None }
}

/// Whether the agent has kept less than half of its last request, as when its window slides.
pub fn is_rewritten(draft: &Draft, blocks: &[Block]) -> bool {
    let Some(previous) = &draft.memory.previous else { return false };
    let shared = previous.prefixes.shared(blocks);
    let kept = draft.provider_tokens(size(&blocks[..shared]));
    shared < previous.prefixes.blocks() && kept < previous.prompt / 2 && !draft.compacts()
}

/// The last block of what this caller has just sent in another call too, if that is still cached.
fn repeated_end(draft: &Draft, blocks: &[Block]) -> Option<usize> {
    let since = draft.now - draft.rules.cache.short;
    let previous = draft.memory.previous.as_ref().filter(|previous| previous.refreshed > since);
    let with_previous = previous.map_or(0, |previous| previous.prefixes.shared(blocks));
    with_previous.max(draft.record.shared_opening(blocks, since)).checked_sub(1)
}

/// The markers that would go on the blocks of `view`: the most useful first, until the slots run out.
pub fn choose(draft: &Draft, view: &View, blocks: &[Block]) -> Vec<Mark> {
    let mut markers = Markers { draft, blocks, marks: of_agent(draft, blocks) };
    let may_add = may_change(draft) && draft.policy.cache.markers;
    if !may_add || blocks.is_empty() {
        return markers.marks;
    }
    let keeps_rewriting = draft.memory.was_rewritten && is_rewritten(draft, blocks);
    let may_go_unread = keeps_rewriting || !draft.is_likely_to_go_on();
    // OpenAI writes the whole prompt in any case, so only Anthropic's markers cost anything.
    if may_go_unread && draft.rules.cache.scheme == Scheme::Markers {
        let last_marked = markers.marks.last().map(|mark| mark.block);
        markers.add(repeated_end(draft, blocks).filter(|end| Some(*end) > last_marked));
        return markers.marks;
    }
    let agent_sets_none = markers.agent_sets_none();
    let replaced_end = replaced_end(draft, blocks);
    // An agent that always replaces its newest message would never read an entry written there.
    let tail = if draft.memory.replaced_ends > 0 && replaced_end.is_some() {
        markers.block_before(draft.transcript.newest_start())
    } else {
        Some(blocks.len() - 1)
    };

    let needs_tail = agent_sets_none || markers.history_is_unmarked();
    if draft.rules.cache.scheme == Scheme::Markers && needs_tail {
        markers.add(tail);
    }
    markers.add(markers.entry_out_of_reach());
    markers.add(cleared_end(draft, view, blocks));
    if view.is_compacted() {
        // The next compaction leaves all before the model's first turn as it is.
        let first_turn = draft.items().partition_point(|item| item.turn == 0);
        markers.add(markers.block_before(first_turn));
    }
    // OpenAI keeps what sub-agents share only if a breakpoint ends it.
    let has_siblings = !draft.rules.is_main && draft.rules.cache.scheme == Scheme::Breakpoints;
    if agent_sets_none || has_siblings {
        markers.add(markers.block_before(draft.transcript.preamble_len()));
    }
    if agent_sets_none && replaced_end.is_some() {
        markers.add(tail);
        markers.add(replaced_end);
    }
    markers.marks
}

/// The markers chosen so far, in prompt order.
struct Markers<'a> {
    draft: &'a Draft<'a>,
    blocks: &'a [Block],
    marks: Vec<Mark>,
}

impl Markers<'_> {
    fn agent_sets_none(&self) -> bool {
        if self.draft.rules.cache.scheme == Scheme::Breakpoints {
            let has_only_the_implicit_one = self.marks.len() == 1;
            has_only_the_implicit_one && !self.draft.transcript.has_cache_key
        } else {
            self.marks.is_empty()
        }
    }

    /// Whether the markers end before the model's first turn, with enough after them to cache.
    fn history_is_unmarked(&self) -> bool {
        let last_marked = self.marks.last().map(|mark| self.blocks[mark.block]);
        let end_early = last_marked.is_none_or(|block| self.draft.items()[block.item].turn == 0);
        let unmarked_tokens = size(self.blocks) - last_marked.map_or(0, |block| block.end);
        let is_cacheable = unmarked_tokens >= self.draft.rules.cache.min_tokens;
        let has_history = self.draft.transcript.turns() > 0;
        has_history && end_early && is_cacheable
    }

    /// The last block before the item of that index.
    fn block_before(&self, item: usize) -> Option<usize> {
        self.blocks.iter().rposition(|block| block.item < item)
    }

    /// Where a marker must go to find the longest live entry, if the next marker is too far from it.
    fn entry_out_of_reach(&self) -> Option<usize> {
        let Self { draft, blocks, marks } = self;
        let entry = draft.cache.last_entry(blocks, 0, draft.now)?;
        let next_mark = marks.iter().find(|mark| mark.block >= entry)?;
        if blocks[next_mark.block].position - blocks[entry].position < REACH {
            return None;
        }
        // The entry itself may end on a block that takes no marker, such as a note of ours.
        let mut near_entry = (entry..blocks.len()).take(NEAR_ENTRY_BLOCKS);
        near_entry.find(|&block| takes_marker(draft, &blocks[block]))
    }

    /// Marks the wanted block or the last one before it that can be, if that is of use and a slot is free.
    fn add(&mut self, wanted: Option<usize>) {
        let Self { draft, blocks, marks } = self;
        let Some(block) = wanted.and_then(|wanted| last_markable(draft, blocks, wanted)) else {
            return;
        };
        // Our counts are rough, and a marker on too short a prefix is harmless.
        let generous_size = draft.provider_tokens(blocks[block].end) * 5 / 4;
        let is_of_use = generous_size >= draft.rules.cache.min_tokens
            && marks.iter().all(|mark| mark.block != block);
        if is_of_use && marks.len() < MAX_MARKERS {
            let next = marks.partition_point(|mark| mark.block < block);
            // No long-lived marker may follow a short-lived one.
            let lifetime = marks.get(next).map_or(Lifetime::Short, |mark| mark.lifetime);
            marks.insert(next, Mark { block, lifetime, ours: true });
        }
    }
}
