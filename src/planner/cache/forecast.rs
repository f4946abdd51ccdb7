//! What a planned request should be billed, with Bursar and without.

use super::cause::Cause;
use super::miss;
use super::model::{Cache, Mark, Prefixes};
use super::placement;
use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Slot};
use crate::planner::lever::Lever;
use crate::planner::memory::{Baselines, SentRequest};
use crate::planner::policy::Tier;
use crate::planner::provider_clearing::ProviderClearing;
use crate::planner::retrieved::HintUse;
use crate::planner::view::{Block, Depth, Part, size};
use crate::pricing::Tokens;
use crate::time::{MINUTE, Millis};
use crate::transcript::{Kind, Lifetime};

/// A lifetime is the least that a provider promises.
const ENTRY_MAY_LINGER: Millis = MINUTE;

/// What the request should be billed, and what to remember once it has been answered.
#[derive(Clone)]
pub struct Forecast {
    /// In rough tokens.
    pub bill: Tokens,
    pub baseline_bills: Baselines<Tokens>,
    pub provider_clearing: Option<ProviderClearing>,
    /// The rough size of the tools and instructions.
    pub(super) preamble: u64,
    /// The caches once the request has been sent.
    pub(super) cache: Cache,
    pub(super) baseline_caches: Baselines<Cache>,
    /// Its token counts are rough until the call is settled.
    pub(super) request: SentRequest,
    pub(super) removed: Removed,
    pub(super) attached: AttachedTokens,
    /// Why less than the last prompt may be read from the cache.
    pub(super) miss_cause: Cause,
    pub(super) foreseen_miss: Option<Cause>,
    /// The lever that the predicted cache read depends on.
    pub(super) relies_on: Option<Lever>,
    /// Only a renewal can have kept most of that read alive.
    pub(super) tests_renewal: bool,
    /// That read also shows whether the provider's clearing keeps the cache as its `keep` grows.
    pub(super) tests_clearing: bool,
    /// The lever that our markers serve.
    pub(super) marker_lever: Lever,
    /// The request differs from the agent's.
    pub(super) touches: bool,
    pub compacts: bool,
    /// The lever that rewrites old history with no help from the provider.
    pub(super) rewrites_history: Option<Lever>,
    /// The lever whose hidden text the agent goes back for.
    pub(super) looks_back: Option<Lever>,
    pub(super) hints: HintUse,
    pub(super) adds_turn: bool,
    pub(super) is_rewritten: bool,
    pub(super) replaced_end: bool,
    pub(super) remote_history: bool,
    pub(super) cache_key: Option<String>,
}

/// The rough tokens that each lever keeps out of the prompt.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Removed {
    pub trimming: u64,
    pub repeats: u64,
    pub clearing: u64,
    pub summaries: u64,
}

/// The rough tokens of attached code.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct AttachedTokens {
    pub cached: u64,
    pub uncached: u64,
}

/// `clearable` is the rough tokens that a cold cache would let us clear.
pub fn forecast(draft: &Draft, clearable: u64) -> Forecast {
    let blocks = draft.blocks();
    let (bill, cache) = draft.cache.after(blocks, &draft.marks, &draft.rules.cache, draft.now);
    let agent_marks = placement::of_agent(draft, blocks);
    let (baseline_bills, baseline_caches) = baselines(draft, &agent_marks);
    let removed = removed_tokens(draft);
    let attached = attached_tokens(draft, &bill);
    let request = sent_request(draft, &cache, clearable);

    let agent_caches = !agent_marks.is_empty();
    let spare_tools = &draft.policy.trim.spare_tools;
    let provider_clearing =
        ProviderClearing::of(draft.transcript, &draft.view, spare_tools, &draft.rules.verdicts);
    let kept_alive_by = lever_that_bridged_pause(draft, &bill, &baseline_bills);
    let relies_on = if kept_alive_by.is_some() {
        kept_alive_by
    } else if provider_clearing.is_some() && !draft.compacts() {
        Some(Lever::Clearing)
    } else if !agent_caches && !draft.marks.is_empty() {
        Some(Lever::Markers)
    } else {
        None
    };
    let marker_lever = if miss::changes_tier(draft) {
        Lever::Flex
    } else if !agent_caches {
        Lever::Markers
    } else if let Some(lever) = kept_alive_by {
        lever
    } else if draft.marks_as_placed.is_some() {
        Lever::Lifetimes
    } else if removed.clearing > 0 {
        Lever::Clearing
    } else if removed.summaries > 0 {
        Lever::Summaries
    } else {
        Lever::Markers
    };
    let edits_content = removed != Removed::default() || attached != AttachedTokens::default();

    Forecast {
        miss_cause: miss::likely_cause(draft, &request, &bill),
        foreseen_miss: miss::foreseen(draft),
        preamble: size(&blocks[..draft.transcript.preamble_len().min(blocks.len())]),
        rewrites_history: lever_that_rewrites_history(draft),
        tests_renewal: relies_on == Some(Lever::Renewals) && would_have_expired(draft),
        tests_clearing: relies_on == Some(Lever::Clearing) && draft.transcript.is_mid_task(),
        adds_turn: draft.adds_turn(),
        is_rewritten: placement::is_rewritten(draft, blocks),
        touches: edits_content || draft.rules.tier == Tier::Flex || draft.marks != agent_marks,
        compacts: draft.compacts(),
        looks_back: draft.looks_back,
        hints: draft.hints.clone(),
        replaced_end: placement::replaced_end(draft, blocks).is_some(),
        remote_history: draft.transcript.remote_history,
        cache_key: draft.cache_key.clone(),
        bill,
        baseline_bills,
        provider_clearing,
        cache,
        baseline_caches,
        request,
        removed,
        attached,
        relies_on,
        marker_lever,
    }
}

fn lever_that_rewrites_history(draft: &Draft) -> Option<Lever> {
    draft.new_edits.iter().find_map(|edit| match edit.change {
        Change::Cleared(_) | Change::ThinkingCleared => Some(Lever::Clearing),
        _ if edit.slot() == Slot::Summary => Some(Lever::Summaries),
        _ => None,
    })
}

/// Each baseline's bill, and its cache once the request has been sent.
fn baselines(draft: &Draft, agent_marks: &[Mark]) -> (Baselines<Tokens>, Baselines<Cache>) {
    let caches = &draft.memory.baseline_caches;
    let send = |cache: &Cache, blocks: &[Block], marks: &[Mark]| {
        cache.after(blocks, marks, &draft.rules.cache, draft.now)
    };
    let send_at_depth = |cache: &Cache, depth: Depth| {
        let blocks = draft.view.blocks_at(draft.transcript, depth);
        send(cache, &blocks, &placement::of_agent(draft, &blocks))
    };
    let mut marks = agent_marks.to_vec();
    if !agent_marks.is_empty() {
        marks.extend(clearing_marker(draft));
    }
    let (untouched_bill, untouched) = send_at_depth(&caches.untouched, Depth::Untouched);
    let (first_sight_bill, first_sight) = send_at_depth(&caches.first_sight, Depth::FirstSight);
    let (all_edits_bill, all_edits) = send(&caches.all_edits, draft.blocks(), &marks);
    let bills = Baselines {
        untouched: untouched_bill,
        first_sight: first_sight_bill,
        all_edits: all_edits_bill,
    };
    (bills, Baselines { untouched, first_sight, all_edits })
}

/// The marker that holds the cleared part in the cache, whose gain belongs to clearing.
fn clearing_marker(draft: &Draft) -> Option<Mark> {
    let block = placement::cleared_end(draft, &draft.view, draft.blocks())?;
    let placed = draft.marks_as_placed.as_ref().unwrap_or(&draft.marks);
    placed.iter().copied().find(|mark| mark.block == block)
}

fn removed_tokens(draft: &Draft) -> Removed {
    let view = &draft.view;
    let mut removed = Removed::default();
    for (index, item) in draft.items().iter().enumerate() {
        let own = view.own_tokens(index);
        let first_sent = view.edit(index, Slot::First).map_or(own, |edit| edit.tokens);
        let saved_at_first_sight = own.saturating_sub(first_sent);
        if view.pointer_target(index).is_some() {
            removed.repeats += saved_at_first_sight;
        } else {
            removed.trimming += saved_at_first_sight;
        }
        if view.summarised(index, item) {
            removed.summaries += first_sent;
        } else {
            removed.clearing += first_sent.saturating_sub(view.tokens(index));
        }
    }
    removed
}

fn attached_tokens(draft: &Draft, bill: &Tokens) -> AttachedTokens {
    let mut attached = AttachedTokens::default();
    let notes = draft.blocks().iter().filter(|block| block.part == Part::Note);
    for note in notes.filter(|note| !draft.view.attached(note.item).is_empty()) {
        if note.end <= bill.cache_read {
            attached.cached += note.tokens;
        } else {
            attached.uncached += note.tokens;
        }
    }
    attached
}

/// The lever that has kept the cache alive through a pause, if the agent alone would have lost it.
fn lever_that_bridged_pause(
    draft: &Draft,
    bill: &Tokens,
    baseline_bills: &Baselines<Tokens>,
) -> Option<Lever> {
    let previous = draft.memory.previous.as_ref()?;
    let agents_lifetime = draft.items().iter().rev().find_map(|item| item.marker);
    let lifetime = draft.rules.cache.duration(agents_lifetime.unwrap_or(Lifetime::Short));
    let paused = draft.now - previous.at > lifetime;
    let reads_far_more = bill.cache_read > 2 * baseline_bills.all_edits.cache_read;
    if !paused || !reads_far_more {
        return None;
    }
    let was_renewed = previous.refreshed > previous.at;
    Some(if was_renewed { Lever::Renewals } else { Lever::Lifetimes })
}

/// Whether all but a little of the last request's cache would be long gone without renewals.
fn would_have_expired(draft: &Draft) -> bool {
    let Some(previous) = &draft.memory.previous else { return false };
    let entry = previous.cached_end.and_then(|end| draft.cache.entry(end, draft.now));
    let pause = draft.now - previous.at;
    let has_outlived_entry = entry.is_some_and(|entry| pause > entry.lifetime + ENTRY_MAY_LINGER);
    has_outlived_entry && previous.long_cached < previous.cached / 4
}

/// `cache` is as the request leaves it.
fn sent_request(draft: &Draft, cache: &Cache, clearable: u64) -> SentRequest {
    let transcript = draft.transcript;
    let blocks = draft.blocks();
    let cached_end = draft.marks.last().map(|mark| blocks[mark.block].prefix);
    let long_entry = cache
        .last_entry(blocks, draft.rules.cache.long, draft.now)
        .map(|block| blocks[block])
        .filter(|block| Some(block.prefix) != cached_end);
    let is_conversation = transcript.turns() > 0 || transcript.has_tools();
    SentRequest {
        at: draft.now,
        refreshed: draft.now,
        model: transcript.model.clone(),
        tier: draft.rules.tier,
        turns: transcript.turns(),
        tools: transcript.preamble_digest(Kind::Tool),
        system: transcript.preamble_digest(Kind::System),
        settings: transcript.settings,
        prefixes: Prefixes::of(blocks),
        cached_end,
        prompt: size(blocks),
        long_cached_end: long_entry.map(|block| block.prefix),
        long_cached: long_entry.map_or(0, |block| block.end),
        clearable,
        renewable: transcript.renewable && is_conversation,
        likely_to_go_on: draft.is_likely_to_go_on(),
        ..SentRequest::default()
    }
}
