//! What two settings that are off by default would have saved.

use std::collections::BTreeSet;

use super::findings::Finding;
use crate::ledger::{LargeCall, UnattendedSpend};
use crate::money::Money;
use crate::pricing::{Price, PriceTable, Tokens};
use crate::text::{counted, grouped};

/// The ceiling that is priced for a user who has set none.
pub const SUGGESTED_CEILING: u64 = 150_000;
/// What an agent's own compaction is taken to write, and to leave once it has read its files again.
const SUMMARY_TOKENS: u64 = 8000;
const TOKENS_AFTER_COMPACTION: u64 = 60_000;

pub fn flex(spend: &[UnattendedSpend], prices: &PriceTable) -> Finding {
    let mut sessions = BTreeSet::new();
    let mut saving = Money::ZERO;
    for UnattendedSpend { session, model, cost } in spend {
        if let Some(factor) = prices.find(model).and_then(|price| price.flex_factor()) {
            sessions.insert(session);
            saving += cost.times(1.0 - factor);
        }
    }
    Finding {
        kind: "flex_tier",
        cost: saving,
        text: format!(
            "{} ran on a single prompt, with a model that has a flex tier. The price is what flex would have saved.",
            counted(sessions.len() as u64, "session")
        ),
        items: Vec::new(),
        remedy: "Where nobody waits for the answer, use `bursar run --tier flex`, or name the project under [tiers].",
    }
}

pub fn agents_compaction(calls: &[LargeCall], ceiling: u64, prices: &PriceTable) -> Finding {
    let conversations = calls.chunk_by(|one, next| one.conversation == next.conversation);
    let count = counted(conversations.clone().count() as u64, "conversation");
    Finding {
        kind: "login_ceiling",
        cost: conversations.map(|calls| saved_by_compacting(calls, ceiling, prices)).sum(),
        text: format!(
            "{count} on a login grew past {} tokens. The price is what the agent's own compaction at that size would have saved, at API prices.",
            grouped(ceiling)
        ),
        items: Vec::new(),
        remedy: "Set ceiling_tokens under [compaction], and start Claude Code or Codex with `bursar run`. A compaction loses detail.",
    }
}

/// `calls` are those of one conversation that were above the ceiling.
fn saved_by_compacting(calls: &[LargeCall], ceiling: u64, prices: &PriceTable) -> Money {
    let left = TOKENS_AFTER_COMPACTION;
    let mut removed = 0;
    let mut saved = Money::ZERO;
    for LargeCall { model, prompt, .. } in calls {
        let Some(price) = prices.find(model) else { continue };
        let size = prompt.prompt();
        // What has left the prompt since cannot be removed twice.
        removed = removed.min(size - left);
        if size - removed > ceiling {
            saved += -compaction_cost(&price, prompt, size - removed, left);
            removed = size - left;
        }
        saved += price.cost(*prompt) - price.cost(without_start(*prompt, removed));
    }
    saved
}

/// It reads the prompt of that `size`, and what is `left` is cached as the agent's `usual` calls are.
fn compaction_cost(price: &Price, usual: &Tokens, size: u64, left: u64) -> Money {
    let summary = Tokens { cache_read: size, output: SUMMARY_TOKENS, ..Tokens::default() };
    let rewrite = if usual.cache_write_long > 0 {
        Tokens { cache_write_long: left, ..Tokens::default() }
    } else {
        Tokens { cache_write: left, ..Tokens::default() }
    };
    price.cost(summary) + price.cost(rewrite)
}

/// The oldest tokens are those that were read from the cache, if any were.
fn without_start(mut prompt: Tokens, mut tokens: u64) -> Tokens {
    let Tokens { cache_read, cache_write_long, cache_write, input, .. } = &mut prompt;
    for class in [cache_read, cache_write_long, cache_write, input] {
        let taken = tokens.min(*class);
        *class -= taken;
        tokens -= taken;
    }
    prompt
}
