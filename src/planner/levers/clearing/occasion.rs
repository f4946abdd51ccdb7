//! When a batch is due, and how deep it goes.

use super::batch::{Batch, clears_edits, turns_to_keep};
use crate::money::Money;
use crate::planner::cache::miss;
use crate::planner::cache::offer::{Offer, with_growth};
use crate::planner::draft::Draft;
use crate::planner::learning::verdicts::Rule;
use crate::planner::lever::Lever;
use crate::planner::queries::{asked_about, context_limit, is_large};
use crate::planner::view::size;
use crate::pricing::Tokens;

/// The provider's clearing leaves the request body as large as ever. Past this size we stop, so that
/// reported usage grows again and the agent compacts before it meets the 32 MB limit.
pub const MAX_BODY_BYTES: usize = 16 << 20;
/// Agents go back to their edits more often than to anything else. So those go only from a large
/// prompt that the rest of the batch would leave above this.
const EDITS_GO_ABOVE: u64 = 120_000;
/// A warm cache is rewritten once carrying the batch has cost this many times its price.
const CARRY_TO_PRICE: f64 = 2.0;
/// So many misses show that the provider's clearing fails.
const MISSES_ON_FAILURE: f64 = 2.0;
/// The turns that stay even under a ceiling.
const FEWEST_TURNS: u32 = 2;

pub struct Proposal {
    pub batch: Batch,
    pub offer: Offer,
}

impl Proposal {
    fn new(draft: &Draft, keep: u32) -> Self {
        let price = |batch: &Batch| Offer::new(draft, &batch.sized_view(draft), keep);
        let mut batch = Batch::new(draft, keep, &asked_about(draft));
        let mut offer = price(&batch);
        if takes_edits(draft, &offer) {
            batch.add_edits(draft, keep);
            offer = price(&batch);
        }
        Self { batch, offer }
    }
}

/// `offer` is for the batch without them.
fn takes_edits(draft: &Draft, offer: &Offer) -> bool {
    let can_tell_way_back = draft.way_back.is_some() && draft.note_place().is_some();
    let is_known_to_fail =
        draft.rules.verdicts.differs(Rule::Clearing) && !draft.rules.provider_clears();
    let fits = draft.transcript.body_bytes < MAX_BODY_BYTES;
    let can_ask = draft.rules.is_claude_on_messages() && fits && !is_known_to_fail;
    let stays_large = is_large(draft) && draft.provider_tokens(offer.prompt_after) > EDITS_GO_ABOVE;
    let is_wanted = clears_edits(draft) || (draft.policy.compaction.clear_edits && stays_large);
    can_tell_way_back && can_ask && is_wanted
}

/// The proposal to take, with the occasion for it in words.
pub fn choose(draft: &Draft) -> Option<(Proposal, &'static str)> {
    if !draft.is_under_way() {
        return None;
    }
    if is_near_limit(draft, size(draft.blocks())) {
        return Some((making_room(draft), "the context is near its limit"));
    }
    // With no earlier call seen, we cannot know what the provider has cached.
    let knows_cache = draft.memory.previous.is_some() && !miss::may_be_false(draft);
    if !knows_cache || miss::may_be_undone(draft) {
        return None;
    }
    // A smaller prompt on a warm cache is mostly what the agent is working with.
    let is_due = is_cold(draft) || is_large(draft);
    let is_near_tier = reaches_dearer_tier(draft, size(draft.blocks()));
    if !is_due && !is_near_tier {
        return None;
    }
    let proposal = Proposal::new(draft, turns_to_keep(draft));
    let offer = &proposal.offer;
    if !offer.should_pay(draft) || !is_within_stake(draft, &proposal) {
        return None;
    }
    let occasion = if is_near_tier && !reaches_dearer_tier(draft, offer.prompt_after) {
        "a dearer price tier is near"
    } else if !is_due {
        return None;
    } else if offer.price() <= Money::ZERO && is_cold(draft) {
        "the cache is cold anyway"
    } else if offer.has_carried_for(CARRY_TO_PRICE) {
        "carrying them has cost more than a rewrite"
    } else {
        return None;
    };
    Some((proposal, occasion))
}

fn is_near_limit(draft: &Draft, rough: u64) -> bool {
    context_limit(draft).is_some_and(|limit| draft.provider_tokens(rough) > limit * 9 / 10)
}

/// Fewer turns stay until the prompt has room to grow by a quarter.
fn making_room(draft: &Draft) -> Proposal {
    let mut keep = turns_to_keep(draft);
    let mut proposal = Proposal::new(draft, keep);
    while is_near_limit(draft, proposal.offer.prompt_after * 5 / 4) && keep > FEWEST_TURNS {
        keep = (keep / 2).max(FEWEST_TURNS);
        proposal = Proposal::new(draft, keep);
    }
    proposal
}

/// Whether most of the history that has gone up must be written again in any case.
fn is_cold(draft: &Draft) -> bool {
    let blocks = draft.blocks();
    let size_before =
        |item: usize| size(&blocks[..blocks.partition_point(|block| block.item < item)]);
    let preamble = size_before(draft.transcript.preamble_len());
    let history = size_before(draft.transcript.newest_start()).saturating_sub(preamble);
    let cached = draft.cache.cached_tokens(blocks, &draft.rules.cache, draft.now);
    cached.saturating_sub(preamble) < history / 2
}

fn reaches_dearer_tier(draft: &Draft, rough: u64) -> bool {
    let tier = draft.rules.price.long_context;
    tier.is_some_and(|tier| with_growth(draft.provider_tokens(rough)) > tier.above)
}

/// For what is lost if the conversation ends now or, in a trial, if the provider's clearing fails again.
fn is_within_stake(draft: &Draft, Proposal { batch, offer }: &Proposal) -> bool {
    // After a failure elsewhere on this model, a warm cache is no place to find out.
    let is_in_doubt = draft.rules.verdicts.differs(Rule::Clearing) && !is_cold(draft);
    let has_failed = draft.record.is_on_trial(Lever::Clearing) || is_in_doubt;
    if batch.by_provider.is_empty() || !has_failed {
        return offer.rewrite <= draft.memory.stake_for_batch();
    }
    let written = |cache_write_long| draft.cost(Tokens { cache_write_long, ..Tokens::default() });
    let misses = written(offer.prompt_after).times(MISSES_ON_FAILURE);
    let putting_back = written(size(draft.blocks()));
    offer.rewrite + misses + putting_back <= draft.memory.stake()
}
