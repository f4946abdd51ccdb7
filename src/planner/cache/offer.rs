//! What it would cost to take old text out of the prompt, and what that would save.

use super::placement;
use crate::money::Money;
use crate::planner::draft::Draft;
use crate::planner::queries::age;
use crate::planner::view::{Block, View, size};
use crate::pricing::Tokens;

/// In mid-task the agent may well go back for the text, which is priced as this many calls of carrying it.
const LOOK_BACK_CALLS: f64 = 10.0;
/// A warm cache is rewritten once carrying the text has cost this many times the price.
pub const CARRY_TO_PRICE: f64 = 2.0;

/// In rough tokens and in money.
pub struct Offer {
    pub removed: u64,
    pub prompt_after: u64,
    /// What this request would cost more; negative when the cache is cold.
    pub rewrite: Money,
    /// What each later request would cost less.
    per_call: Money,
    /// An allowance for the agent going back for some of it.
    look_backs: Money,
    /// What the text has cost to carry since it grew old.
    carried: Money,
}

impl Offer {
    /// For the draft's request as `view`. Text is old after `keep` turns.
    pub fn new(draft: &Draft, view: &View, keep: u32) -> Self {
        let before = draft.blocks();
        let after = view.blocks(draft.transcript);
        let removed = size(before).saturating_sub(size(&after));
        let overdue_token_turns = |blocks: &[Block]| -> u64 {
            let overdue =
                |block: &Block| age(draft, &draft.items()[block.item]).saturating_sub(keep);
            blocks.iter().map(|block| block.tokens * u64::from(overdue(block))).sum()
        };
        let carried = overdue_token_turns(before).saturating_sub(overdue_token_turns(&after));

        let read_cost =
            |tokens: u64| draft.cost(Tokens { cache_read: tokens, ..Tokens::default() });
        let per_call = read_cost(with_growth(size(before))) - read_cost(with_growth(size(&after)));
        let look_back_calls = if draft.transcript.is_mid_task() { LOOK_BACK_CALLS } else { 0.0 };
        Self {
            removed,
            prompt_after: size(&after),
            rewrite: cost_now(draft, view, &after) - cost_now(draft, &draft.view, before),
            per_call,
            look_backs: read_cost(removed).times(look_back_calls),
            carried: per_call.times(carried as f64 / removed.max(1) as f64),
        }
    }

    /// For a change that the next request makes, which would otherwise read all of this one.
    pub fn for_next_request(draft: &Draft, view: &View, keep: u32) -> Self {
        let mut offer = Self::new(draft, view, keep);
        let all_read = Tokens { cache_read: size(draft.blocks()), ..Tokens::default() };
        offer.rewrite += cost_now(draft, &draft.view, draft.blocks()) - draft.cost(all_read);
        offer
    }

    /// Some of the removed text is `written` again, and carried on.
    pub fn put_back(&mut self, draft: &Draft, written: Tokens) {
        let share_left = 1.0 - written.prompt() as f64 / self.removed.max(1) as f64;
        self.rewrite += draft.cost(written);
        self.per_call = self.per_call.times(share_left);
        self.carried = self.carried.times(share_left);
    }

    pub fn price(&self) -> Money {
        self.rewrite + self.look_backs
    }

    /// Whether the calls that are likely to follow repay the price.
    pub fn should_pay(&self, draft: &Draft) -> bool {
        self.per_call.times(calls_counted_on(draft)) > self.price()
    }

    /// Whether carrying the text has cost so many times the price. To wait for that makes rewrites rare and deep.
    pub fn has_carried_for(&self, prices: f64) -> bool {
        self.carried >= self.price().times(prices)
    }

    pub fn arithmetic(&self, draft: &Draft) -> String {
        let Self { rewrite, look_backs, per_call, .. } = self;
        let calls = calls_counted_on(draft);
        format!(
            "{rewrite} now and {look_backs} for look-backs, against {per_call} on each of about {calls:.0} more calls"
        )
    }
}

fn calls_counted_on(draft: &Draft) -> f64 {
    draft.record.habits.calls_counted_on(draft.transcript.turns(), draft.rules.is_main)
}

/// A little room for growth, so that a price tier is avoided before it is reached.
pub fn with_growth(tokens: u64) -> u64 {
    tokens * 21 / 20
}

/// What this request would cost as `view`, with the markers that it would then get.
fn cost_now(draft: &Draft, view: &View, blocks: &[Block]) -> Money {
    let marks = placement::choose(draft, view, blocks);
    draft.cost(draft.cache.bill(blocks, &marks, &draft.rules.cache, draft.now))
}
