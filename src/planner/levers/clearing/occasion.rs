//! When a batch is due, and how deep it goes.

use super::batch::{Batch, clears_edits, turns_to_keep};
use crate::money::Money;
use crate::planner::cache::miss;
use crate::planner::cache::offer::{CARRY_TO_PRICE, Offer, with_growth};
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
const EDITS_GO_ABOVE: u64 = 110_000;
/// So many misses show that the provider's clearing fails.
const MISSES_ON_FAILURE: f64 = 2.0;
/// The turns that stay even under a ceiling.
const FEWEST_TURNS: u32 = 2;

pub struct Proposal {
    pub batch: Batch,
    pub offer: Offer,
}

impl Proposal {
    fn new(draft: &Draft, batch: Batch, keep: u32) -> Self {
        Self { offer: Offer::new(draft, &batch.sized_view(draft), keep), batch }
    }
}

/// The batches that are possible if `keep` turns stay, deepest first.
fn proposals(draft: &Draft, keep: u32) -> Vec<Proposal> {
    let without_edits = Proposal::new(draft, Batch::new(draft, keep, &asked_about(draft)), keep);
    if !takes_edits(draft, &without_edits.offer) {
        return vec![without_edits];
    }
    let mut batch = without_edits.batch.clone();
    batch.add_edits(draft, keep);
    let with_edits = Proposal::new(draft, batch, keep);
    // The first edits to go cost a rewrite from the very start, which may have to wait.
    if clears_edits(draft) { vec![with_edits] } else { vec![with_edits, without_edits] }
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
    if !is_due(draft) && !reaches_dearer_tier(draft, size(draft.blocks())) {
        return None;
    }
    let with_occasion =
        |proposal| occasion_for(draft, &proposal).map(|occasion| (proposal, occasion));
    proposals(draft, turns_to_keep(draft)).into_iter().find_map(with_occasion)
}

/// A smaller prompt on a warm cache is mostly what the agent is working with.
fn is_due(draft: &Draft) -> bool {
    is_cold(draft) || is_large(draft)
}

fn occasion_for(draft: &Draft, proposal: &Proposal) -> Option<&'static str> {
    let offer = &proposal.offer;
    if !offer.should_pay(draft) || !is_within_stake(draft, proposal) {
        return None;
    }
    let is_near_tier = reaches_dearer_tier(draft, size(draft.blocks()));
    if is_near_tier && !reaches_dearer_tier(draft, offer.prompt_after) {
        Some("a dearer price tier is near")
    } else if offer.price() <= Money::ZERO && is_cold(draft) {
        Some("the cache is cold anyway")
    } else if offer.has_carried_for(CARRY_TO_PRICE) && is_due(draft) {
        Some("carrying them has cost more than a rewrite")
    } else {
        None
    }
}

fn is_near_limit(draft: &Draft, rough: u64) -> bool {
    context_limit(draft).is_some_and(|limit| draft.provider_tokens(rough) > limit * 9 / 10)
}

/// Fewer turns stay until the prompt has room to grow by a quarter.
fn making_room(draft: &Draft) -> Proposal {
    let mut keep = turns_to_keep(draft);
    let mut proposal = proposals(draft, keep).swap_remove(0);
    while is_near_limit(draft, proposal.offer.prompt_after * 5 / 4) && keep > FEWEST_TURNS {
        keep = (keep / 2).max(FEWEST_TURNS);
        proposal = proposals(draft, keep).swap_remove(0);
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
