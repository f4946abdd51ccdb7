//! What a planned request should be billed, with Bursar and without.

use std::borrow::Cow;

use super::cache::{Cache, Trail};
use super::memory::Previous;
use super::plan::Draft;
use super::view::{Depth, size};
use super::{Block, Cause, Change, Lever, Mark, Slot, clear, markers, miss};
use crate::pricing::Tokens;
use crate::transcript::Kind;

/// What the request should be billed, and what to remember once it has been answered.
#[derive(Clone)]
pub struct Forecast {
    /// In rough tokens: as sent, and in each of the memory's shadow caches.
    pub bill: Tokens,
    pub shadow_bills: [Tokens; 3],
    pub(super) cache: Cache,
    pub(super) shadows: [Cache; 3],
    /// Its token counts are rough until the call is settled.
    pub(super) request: Previous,
    /// Tokens kept out by trimming, repeats, clearing and summaries.
    pub(super) removed: [u64; 4],
    /// The tokens of attached code that the cache has, and that it lacks.
    pub(super) attached: [u64; 2],
    /// Why less than the last prompt may be read from the cache.
    pub(super) cause: Cause,
    /// The lever that the predicted cache read depends on, and the one that our markers serve.
    pub(super) relies_on: Option<Lever>,
    pub(super) marker_lever: Lever,
    pub provider_clears: bool,
    pub(super) touches: bool,
    pub(super) compacts: bool,
    pub(super) looks_back: bool,
    pub(super) replaced_end: bool,
    pub(super) remote_history: bool,
    pub(super) cache_key: Option<String>,
}

/// `placed` are the markers before any lifetime was changed.
pub(super) fn forecast(
    draft: &Draft,
    blocks: &[Block],
    placed: &[Mark],
    marks: &[Mark],
    cache_key: Option<String>,
) -> Forecast {
    let Draft { transcript, memory, at, view, .. } = draft;
    let (rules, now) = (&at.rules.cache, at.now);
    let (bill, cache) = memory.cache.after(blocks, marks, rules, now);
    let agent_caches = !markers::of_agent(transcript, blocks, rules).is_empty();
    let shadows = [Depth::Untouched, Depth::FirstSight, Depth::All].map(|depth| {
        let blocks: Cow<[Block]> = if depth == Depth::All {
            blocks.into()
        } else {
            view.blocks_at(transcript, depth).into()
        };
        let mut marks = markers::of_agent(transcript, &blocks, rules);
        // The marker that holds the cleared part in the cache belongs to clearing.
        if depth == Depth::All && agent_caches {
            marks.extend(
                clear::anchor(draft, &blocks)
                    .and_then(|anchor| placed.iter().find(|mark| mark.block == anchor)),
            );
        }
        memory.shadows[depth as usize].after(&blocks, &marks, rules, now)
    });
    let shadow_bills = shadows.each_ref().map(|(bill, _)| *bill);

    let mut removed = [0; 4];
    for (index, item) in transcript.items.iter().enumerate() {
        let first = view.edit(index, Slot::First);
        let is_pointer = matches!(view.change(index, Slot::First), Some(Change::Pointer { .. }));
        let after_first = first.map_or(item.tokens, |edit| edit.tokens);
        removed[usize::from(is_pointer)] += item.tokens.saturating_sub(after_first);
        match view.summarised(index, item) {
            true => removed[3] += after_first,
            false => removed[2] += after_first.saturating_sub(view.tokens(index, item)),
        }
    }

    let mut attached = [0; 2];
    for block in blocks
        .iter()
        .filter(|block| block.part == super::Part::Note && !view.attached(block.item).is_empty())
    {
        attached[usize::from(block.end > bill.cache_read)] += block.tokens;
    }

    let previous = memory.previous.as_ref();
    let compacts = draft.new_edits.iter().any(|edit| edit.compacts());
    let provider_clears = blocks.iter().any(|block| view.cleared_by_provider(block.item));
    let renewed = previous.is_some_and(|previous| previous.refreshed > previous.at);
    let outlived = previous.is_some_and(|previous| now - previous.at > rules.short)
        && bill.cache_read > 2 * shadow_bills[2].cache_read;
    let relies_on = match () {
        () if outlived && renewed => Some(Lever::Renewals),
        () if outlived => Some(Lever::Lifetimes),
        () if provider_clears && !compacts => Some(Lever::Clearing),
        () if !agent_caches && !marks.is_empty() => Some(Lever::Markers),
        () => None,
    };
    let marker_lever = match () {
        () if !agent_caches => Lever::Markers,
        () if outlived && renewed => Lever::Renewals,
        () if outlived || placed != marks => Lever::Lifetimes,
        () if removed[2] > 0 => Lever::Clearing,
        () => Lever::Markers,
    };
    let cached_end = marks.last().map(|mark| blocks[mark.block].prefix);
    let insured = cache
        .last_entry(blocks, rules.long, now)
        .filter(|&at| Some(blocks[at].prefix) != cached_end);
    let request = Previous {
        at: now,
        refreshed: now,
        model: transcript.model.clone(),
        tools: transcript.preamble_digest(Kind::Tool),
        system: transcript.preamble_digest(Kind::System),
        settings: transcript.settings,
        trail: Trail::of(blocks),
        cached_end,
        prompt: size(blocks),
        insured_end: insured.map(|at| blocks[at].prefix),
        insured: insured.map_or(0, |at| blocks[at].end),
        clearable: clear::clearable_tokens(draft),
        renewable: transcript.renewable
            && (transcript.turns() > 0
                || transcript.items.first().is_some_and(|item| item.kind == Kind::Tool)),
        ..Previous::default()
    };
    Forecast {
        cause: previous.map_or(Cause::Unknown, |previous| {
            miss::cause(previous, &request, &memory.cache, blocks, compacts, &bill)
        }),
        replaced_end: markers::replaced_end(draft, blocks).is_some(),
        attached,
        touches: removed != [0; 4]
            || attached != [0; 2]
            || marks != markers::of_agent(transcript, blocks, rules),
        looks_back: draft.looks_back,
        remote_history: transcript.remote_history,
        shadows: shadows.map(|(_, cache)| cache),
        bill,
        shadow_bills,
        cache,
        request,
        removed,
        relies_on,
        marker_lever,
        provider_clears,
        compacts,
        cache_key,
    }
}
