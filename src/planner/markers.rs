//! Where cache markers go. The agent's own always stay.

use super::cache::REACH;
use super::plan::Draft;
use super::view::size;
use super::{Backend, Block, CacheRules, Lever, Mark, Mode, Part, Scheme, clear};
use crate::transcript::{Kind, Lifetime, Transcript};

const MAX_MARKERS: usize = 4;

/// The markers that the request has without us, in prompt order.
pub(super) fn of_agent(transcript: &Transcript, blocks: &[Block], rules: &CacheRules) -> Vec<Mark> {
    let own = blocks.iter().enumerate().filter(|(_, block)| block.part == Part::Item);
    let mut marks: Vec<_> = own
        .filter_map(|(at, block)| {
            Some(Mark { block: at, lifetime: transcript.items[block.item].marker?, ours: false })
        })
        .collect();
    let implicit = (rules.scheme == Scheme::Breakpoints).then_some(Lifetime::Short);
    if let Some((lifetime, block)) =
        transcript.automatic_marker.or(implicit).zip(blocks.len().checked_sub(1))
    {
        marks.push(Mark { block, lifetime, ours: false });
    }
    marks
}

/// Whether this request may have its markers changed at all.
pub(super) fn may_change(draft: &Draft) -> bool {
    let Draft { transcript, at, .. } = draft;
    at.policy.mode > Mode::Observe
        && at.rules.takes_markers()
        && !transcript.unclear_markers
        && !transcript.remote_history
}

/// The last block at or before `limit` that can take a marker.
pub(super) fn markable(draft: &Draft, blocks: &[Block], limit: usize) -> Option<usize> {
    let only_input = draft.at.rules.cache.scheme == Scheme::Breakpoints;
    blocks.get(..=limit)?.iter().rposition(|block| {
        let item = &draft.transcript.items[block.item];
        let rebuilt = item.message.exists() && block.item < draft.view.first_kept();
        block.part == Part::Item
            && item.marker_target.exists()
            && !rebuilt
            && !(only_input && item.by_model)
    })
}

/// If the agent replaced the end of its last request, the last block that the two share.
pub(super) fn replaced_end(draft: &Draft, blocks: &[Block]) -> Option<usize> {
    let trail = &draft.memory.previous.as_ref()?.trail;
    let shared = trail.shared(blocks);
    let ours = draft.new_edits.iter().any(|edit| edit.compacts());
    (shared < trail.blocks() && !ours).then(|| shared.checked_sub(1)).flatten()
}

/// The markers that would go on these blocks, most useful first until the slots run out.
pub(super) fn choose(draft: &Draft, blocks: &[Block], anchor: Option<usize>) -> Vec<Mark> {
    let Draft { transcript, memory, at, .. } = draft;
    let rules = &at.rules.cache;
    let mut marks = of_agent(transcript, blocks, rules);
    if !may_change(draft) || !at.policy.cache.markers || blocks.is_empty() {
        return marks;
    }
    let unmarked = match rules.scheme {
        Scheme::Breakpoints => marks.len() == 1 && !transcript.has_cache_key,
        _ => marks.is_empty(),
    };
    let before = |item: usize| blocks.iter().rposition(|block| block.item < item);
    // An agent that always replaces its newest message would never read an entry written there.
    let tail = match memory.replaced_ends > 0 && replaced_end(draft, blocks).is_some() {
        true => before(transcript.newest()),
        false => Some(blocks.len() - 1),
    };
    let marked_end = marks.last().map_or(0, |mark| blocks[mark.block].end);
    let history_unmarked =
        marks.last().is_none_or(|mark| transcript.items[blocks[mark.block].item].turn == 0);
    let tail_is_bare =
        transcript.turns() > 0 && history_unmarked && size(blocks) - marked_end >= rules.min_tokens;

    let add = |marks: &mut Vec<Mark>, wanted: Option<usize>| {
        let Some(block) = wanted.and_then(|wanted| markable(draft, blocks, wanted)) else { return };
        // Our counts are rough, and a marker on too short a prefix is harmless.
        let long_enough = draft.real(blocks[block].end) * 5 / 4 >= rules.min_tokens;
        if long_enough && marks.len() < MAX_MARKERS && marks.iter().all(|mark| mark.block != block)
        {
            let next = marks.partition_point(|mark| mark.block < block);
            // No long-lived marker may follow a short-lived one.
            let lifetime = marks.get(next).map_or(Lifetime::Short, |mark| mark.lifetime);
            marks.insert(next, Mark { block, lifetime, ours: true });
        }
    };
    if rules.scheme == Scheme::Markers && (unmarked || tail_is_bare) {
        add(&mut marks, tail);
    }
    if let Some(entry) = memory.cache.last_entry(blocks, 0, at.now)
        && marks
            .iter()
            .find(|mark| mark.block >= entry)
            .is_some_and(|mark| blocks[mark.block].position - blocks[entry].position >= REACH)
    {
        // The entry itself may end on a block that takes no marker, such as a note of ours.
        let next = (entry..blocks.len())
            .take(4)
            .find(|&block| markable(draft, blocks, block) == Some(block));
        add(&mut marks, next);
    }
    add(&mut marks, anchor);
    if unmarked {
        add(&mut marks, before(transcript.preamble()));
        add(&mut marks, replaced_end(draft, blocks).and(tail));
        add(&mut marks, replaced_end(draft, blocks));
    }
    marks
}

pub(super) fn place(draft: &mut Draft, blocks: &[Block]) -> Vec<Mark> {
    let marks = choose(draft, blocks, clear::anchor(draft, blocks));
    let added = marks.iter().filter(|mark| mark.ours).count();
    if added > 0 && draft.memory.calls == 0 {
        let price = &draft.at.rules.price;
        let share = price.cache_read.unwrap_or_default()
            / price.input.unwrap_or(1.0).max(f64::MIN_POSITIVE);
        let tokens = draft.real(size(blocks));
        draft.explain(Lever::Markers, format!("added {added} of 4 cache markers, so that later calls read these {tokens} tokens at {share:.2} times the input price"));
    }
    marks
}

/// OpenAI routes requests with one key to one cache. Once added, the key stays the same.
pub(super) fn cache_key(draft: &Draft, blocks: &[Block]) -> Option<String> {
    let Draft { transcript, memory, at, .. } = draft;
    if at.rules.backend != Backend::OpenAi
        || !at.rules.allows(Lever::Markers)
        || transcript.has_cache_key
        || transcript.remote_history
    {
        return None;
    }
    // A new key would lose what the provider has cached without one.
    let wanted = at.policy.mode > Mode::Observe
        && at.policy.cache.markers
        && size(blocks) >= at.rules.cache.min_tokens
        && memory.previous.as_ref().is_none_or(|previous| {
            previous.cached == 0 && previous.prompt < 2 * at.rules.cache.min_tokens
        });
    let preamble =
        transcript.preamble_digest(Kind::Tool).and(transcript.preamble_digest(Kind::System));
    memory.cache_key.clone().or(wanted.then(|| format!("bursar-{}", preamble.short())))
}
