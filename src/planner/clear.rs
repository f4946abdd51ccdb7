//! Clears old tool output, in rare and deep batches.

use std::sync::Arc;

use super::plan::Draft;
use super::view::size;
use super::{Block, Change, Edit, Lever, Mode, Slot, View, first_sight, markers, stubs, summary};
use crate::money::Money;
use crate::pricing::Tokens;
use crate::transcript::{Intent, Item, Kind};

/// The size of what stands in a result's place: the provider's placeholder, and our stub.
pub(super) const PLACEHOLDER_TOKENS: u64 = 10;
const STUB_TOKENS: u64 = 24;
/// The provider's clearing leaves the request body as large as ever. Past this size we stop, so that
/// reported usage grows again and the agent compacts before it meets the 32 MB limit.
const MAX_BODY_BYTES: usize = 16 << 20;
/// A smaller result is not worth a stub.
const MIN_RESULT_TOKENS: u64 = 150;
/// A batch must remove this much, and a twentieth of the prompt.
const MIN_BATCH_TOKENS: u64 = 2000;
/// A warm cache is rewritten once carrying the batch has cost this many times the rewrite.
const PATIENCE: f64 = 2.0;
/// In mid-task the agent may well go back for the batch, which is priced as this many calls of carrying it.
const HARM_CALLS: f64 = 10.0;
/// Each look-back keeps this many more turns.
const BACK_OFF_TURNS: u32 = 2;
/// The turns that stay even under a ceiling.
const FEWEST_TURNS: u32 = 2;

/// After a rewind, what follows the model's last turn must be there to be read.
pub(super) fn return_newest(draft: &mut Draft) {
    for at in draft.transcript.newest()..draft.transcript.items.len() {
        if draft.view.edit(at, Slot::Removal).is_some() {
            draft.edit(at, Change::Returned, 0);
        }
    }
}

/// Whether the provider is told to leave this tool's results alone. It goes by name only.
pub fn provider_spares(item: &Item, spare_tools: &[String]) -> bool {
    !item.action.as_ref().is_some_and(|action| action.repeatable)
        || spare_tools.iter().any(|tool| tool.eq_ignore_ascii_case(&item.name))
}

/// Whether a result in view could be cleared once it is old.
fn eligible(draft: &Draft, at: usize) -> bool {
    let item = &draft.transcript.items[at];
    if item.kind != Kind::Result || item.call.is_none() || draft.view.removed(at, item) {
        return false;
    }
    if draft.at.rules.provider_clears() {
        return !item.sent_as_text && !provider_spares(item, &draft.at.policy.trim.spare_tools);
    }
    let repeatable = !matches!(item.intent(), Intent::Data | Intent::Edit | Intent::Keep);
    repeatable
        && !item.must_keep
        && !item.reads_instructions()
        && !first_sight::is_spared(draft, item)
        && draft.view.tokens(at, item) > MIN_RESULT_TOKENS
}

fn allowed(draft: &Draft) -> bool {
    let Draft { transcript, at, .. } = draft;
    let safe = match at.rules.provider_clears() {
        true => {
            transcript.body_bytes < MAX_BODY_BYTES
                && !transcript.items.iter().any(|item| {
                    item.intent() == Intent::Keep
                        && item.kind == Kind::Result
                        && !provider_spares(item, &[])
                })
        }
        false => {
            !at.rules.binds_thinking
                || transcript.items.iter().all(|item| item.kind != Kind::Thinking)
        }
    };
    safe && at.policy.mode == Mode::Full
        && at.policy.compaction.clearing
        && at.rules.allows(Lever::Clearing)
        && !transcript.agent_compacts
}

/// Each time the agent has gone back for something, more recent turns stay.
fn turns_to_keep(draft: &Draft) -> u32 {
    let extra = draft.memory.look_backs.min(20) * BACK_OFF_TURNS;
    draft.at.policy.compaction.keep_turns.saturating_add(extra).max(1)
}

fn file_name<'a>(item: &'a Item) -> Option<&'a str> {
    item.action.as_ref()?.subject.rsplit('/').next()
}

/// The results to clear if the last `keep` turns stay.
fn batch(draft: &Draft, keep: u32) -> Vec<usize> {
    let (transcript, items) = (draft.transcript, &draft.transcript.items);
    let age = |item: &Item| transcript.turns() - item.turn;
    let is_old = |&at: &usize| age(&items[at]) >= keep;
    let recent = items.iter().rev().take_while(|item| age(item) < keep);
    let being_edited: Vec<&str> =
        recent.filter(|item| item.intent() == Intent::Edit).filter_map(file_name).collect();
    // Agents go back to files far more often than to logs and searches. The provider cannot tell them apart.
    let is_due = |at: &usize| match items[*at].intent() {
        _ if draft.at.rules.provider_clears() => is_old(at),
        Intent::Read | Intent::Diff | Intent::Unclear => {
            is_old(at) && !file_name(&items[*at]).is_some_and(|name| being_edited.contains(&name))
        }
        _ => age(&items[*at]) >= keep.div_ceil(2),
    };
    let mut batch: Vec<usize> =
        (0..items.len()).filter(|at| is_due(at) && eligible(draft, *at)).collect();
    // A copy stays for as long as something in view points to it.
    for at in (0..items.len())
        .rev()
        .filter(|&at| items[at].kind == Kind::Result && !draft.view.removed(at, &items[at]))
    {
        let copy = match draft.view.change(at, Slot::First) {
            Some(Change::Pointer { copy, .. }) => {
                items[..at].iter().rposition(|item| item.place == *copy)
            }
            _ => first_sight::read_behind_notice(transcript, at),
        };
        let Some(Ok(index)) = copy.map(|copy| batch.binary_search(&copy)) else { continue };
        let is_pointer = matches!(draft.view.change(at, Slot::First), Some(Change::Pointer { .. }));
        match batch.binary_search(&at) {
            Ok(_) => {}
            Err(_) if draft.at.rules.provider_clears() => batch.truncate(
                batch.partition_point(|&other| items[other].turn < items[batch[index]].turn),
            ),
            Err(end) if is_pointer && is_old(&at) => batch.insert(end, at),
            Err(_) => drop(batch.remove(index)),
        }
    }
    batch
}

fn cleared_size(draft: &Draft) -> u64 {
    if draft.at.rules.provider_clears() { PLACEHOLDER_TOKENS } else { STUB_TOKENS }
}

fn gain(draft: &Draft, at: usize) -> u64 {
    draft.view.tokens(at, &draft.transcript.items[at]).saturating_sub(cleared_size(draft))
}

/// The rough tokens that a cold cache would let us clear.
pub(super) fn clearable_tokens(draft: &Draft) -> u64 {
    if allowed(draft) {
        batch(draft, turns_to_keep(draft)).iter().map(|&at| gain(draft, at)).sum()
    } else {
        0
    }
}

/// The block that ends the part of the prompt which the next clearing will leave as it is. An entry
/// there spares that part from being written again.
pub(super) fn anchor(draft: &Draft, blocks: &[Block]) -> Option<usize> {
    anchor_in(draft, &draft.view, blocks)
}

fn anchor_in(draft: &Draft, view: &View, blocks: &[Block]) -> Option<usize> {
    let last_cleared =
        blocks.iter().rposition(|block| view.edit(block.item, Slot::Removal).is_some())?;
    markers::markable(draft, blocks, last_cleared)
}

/// One way to clear, in money.
struct Offer {
    batch: Vec<usize>,
    removed: u64,
    /// What this request would cost more; negative when the cache is cold.
    rewrite: Money,
    /// What each later request would cost less.
    per_call: Money,
    /// An allowance for the agent going back for some of it.
    harm: Money,
    /// What the batch has cost to carry since it grew old.
    carried: Money,
    after: u64,
}

fn offer(draft: &Draft, before: &[Block], batch: Vec<usize>, keep: u32) -> Offer {
    let Draft { transcript, memory, at, .. } = draft;
    let mut view = draft.view.clone();
    for &index in &batch {
        let edit = Edit {
            place: transcript.items[index].place,
            change: Change::ClearedByProvider,
            tokens: cleared_size(draft),
        };
        view.apply(transcript, index, Arc::new(edit));
    }
    let after = view.blocks(transcript);
    let bill = |view: &View, blocks: &[Block]| {
        let marks = markers::choose(draft, blocks, anchor_in(draft, view, blocks));
        draft.cost(memory.cache.bill(blocks, &marks, &at.rules.cache, at.now))
    };
    let read = |tokens: u64| draft.cost(Tokens { cache_read: tokens, ..Tokens::default() });
    let removed = size(before).saturating_sub(size(&after));
    // A little room for growth, so that a price tier is avoided before it is reached.
    let per_call = read(size(before) * 21 / 20) - read(size(&after) * 21 / 20);
    let overdue = |&index: &usize| {
        gain(draft, index)
            * u64::from((transcript.turns() - transcript.items[index].turn).saturating_sub(keep))
    };
    let mid_task =
        transcript.items[transcript.newest()..].iter().any(|item| item.kind == Kind::Result);
    let token_turns: u64 = batch.iter().map(overdue).sum();
    Offer {
        rewrite: bill(&view, &after) - bill(&draft.view, before),
        harm: read(removed).times(if mid_task { HARM_CALLS } else { 0.0 }),
        carried: per_call.times(token_turns as f64 / removed.max(1) as f64),
        after: size(&after),
        batch,
        removed,
        per_call,
    }
}

pub(super) fn consider(draft: &mut Draft) {
    if !allowed(draft) || draft.at.rules.provider_clears() && draft.note_place().is_none() {
        return;
    }
    let before = draft.view.blocks(draft.transcript);
    let (keep, limit) = (turns_to_keep(draft), summary::limit(draft));
    let crowded = |rough: u64| limit.is_some_and(|limit| draft.real(rough) > limit * 9 / 10);
    let deep_enough = |offer: &Offer| offer.removed >= MIN_BATCH_TOKENS.max(size(&before) / 20);
    let mut best = offer(draft, &before, batch(draft, keep), keep);
    // A few long conversations make up the mean, so only half of it is counted on.
    let calls_left = draft.at.habits.calls_left(draft.transcript.turns()) / 2.0;
    let price = best.rewrite + best.harm;
    let tier = draft.at.rules.price.long_context.map(|long| long.above);
    let avoids_tier = tier.is_some_and(|tier| {
        draft.real(size(&before)) * 21 / 20 > tier && draft.real(best.after) * 21 / 20 <= tier
    });

    let occasion = if crowded(size(&before)) {
        let mut keep = keep;
        while crowded(best.after * 5 / 4) && keep > FEWEST_TURNS {
            keep = (keep / 2).max(FEWEST_TURNS);
            best = offer(draft, &before, batch(draft, keep), keep);
        }
        "the context is near its limit"
    } else if draft.memory.previous.is_none() || best.per_call.times(calls_left) <= price {
        // With no earlier call seen, we cannot know what the provider has cached.
        return;
    } else if avoids_tier {
        "a dearer price tier is near"
    } else if price <= Money::ZERO {
        if draft.memory.cache.last_entry(&before, 0, draft.at.now).is_none() {
            "the cache is cold anyway"
        } else {
            "even this call then costs less"
        }
    } else if best.carried >= price.times(PATIENCE) {
        // Waiting until carrying has cost more than clearing makes the batches rare and deep.
        "carrying them has cost more than a rewrite"
    } else {
        return;
    };
    if deep_enough(&best) {
        let Offer { rewrite, per_call, harm, .. } = best;
        let reason = format!(
            "cleared {} old results ({} tokens), as {occasion}: {rewrite} now and {harm} for look-backs, against {per_call} on each of about {calls_left:.0} more calls",
            best.batch.len(),
            draft.real(best.removed),
        );
        draft.explain(Lever::Clearing, reason);
        if draft.at.rules.provider_clears() {
            stubs::ask_provider(draft, &best.batch)
        } else {
            stubs::write_stubs(draft, &best.batch)
        }
    }
}
