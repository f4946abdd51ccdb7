//! What a call saved, by lever: the steps between the bills of its baselines and its own.

use serde::{Deserialize, Serialize};

use super::comparison::{Comparison, Reported};
use super::forecast::{AttachedTokens, Forecast};
use crate::money::{Money, apportion};
use crate::planner::lever::Lever;
use crate::planner::memory::Memory;
use crate::pricing::{Price, Tokens};

/// With less growth than this, in rough tokens, its ratio means little.
const MIN_GROWTH_TOKENS: f64 = 1000.0;
const MAX_DISCOUNT: f64 = 0.75;

/// Estimated savings by lever, in the order of [`Lever::SAVING`]. Any may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Savings([Money; Lever::SAVING.len()]);

impl Savings {
    pub fn add(&mut self, lever: Lever, amount: Money) {
        self.0[lever as usize] += amount;
    }

    pub fn add_all(&mut self, other: &Self) {
        for lever in Lever::SAVING {
            self.add(lever, other.of(lever));
        }
    }

    pub fn of(&self, lever: Lever) -> Money {
        self.0[lever as usize]
    }

    pub fn net(&self) -> Money {
        self.0.iter().copied().sum()
    }

    /// The saving on the same requests, before look-backs are charged.
    pub fn on_the_bill(&self) -> Money {
        self.net() - self.of(Lever::LookBacks)
    }

    /// Splits an amount between two levers by the tokens that each removed.
    fn share(&mut self, amount: Money, levers: [Lever; 2], removed: [u64; 2]) {
        for (lever, share) in levers.into_iter().zip(apportion(amount.0, &removed)) {
            self.add(lever, Money(share));
        }
    }
}

/// An answered call whose savings are to be estimated.
pub struct AnsweredCall<'a> {
    pub forecast: &'a Forecast,
    pub reported: &'a Reported,
    pub comparison: &'a Comparison,
    pub memory: &'a Memory,
    pub price: &'a Price,
    /// The lever that did not do what was predicted, if one is known.
    pub at_fault: Option<Lever>,
}

impl AnsweredCall<'_> {
    pub fn savings(&self) -> Savings {
        let Self { forecast, comparison, .. } = *self;
        let untouched = self.baseline_cost(forecast.baseline_bills.untouched);
        let first_sight = self.baseline_cost(forecast.baseline_bills.first_sight);
        let all_edits = self.baseline_cost(forecast.baseline_bills.all_edits);
        // Where the forecast held, its own figure stands in for the bill, so that rounding in our
        // token counts cancels out. Where it failed, the real bill counts in full.
        let sent = if comparison.as_predicted { comparison.expected } else { comparison.actual };

        let removed = forecast.removed;
        let only_attached = removed.trimming == 0
            && removed.repeats == 0
            && forecast.attached != AttachedTokens::default();
        let attached = if only_attached { first_sight - untouched } else { self.attached_cost() };

        let mut savings = Savings::default();
        savings.add(Lever::Retrieval, -attached);
        savings.share(
            untouched - first_sight + attached,
            [Lever::Repeats, Lever::Trimming],
            [removed.repeats, removed.trimming],
        );
        savings.share(
            first_sight - all_edits,
            [Lever::Summaries, Lever::Clearing],
            [removed.summaries, removed.clearing],
        );
        let mut by_caching = all_edits - self.cost(sent);
        // A cache that did better than expected is to our credit only if we had a hand in it.
        if !comparison.as_predicted && forecast.relies_on.is_none() {
            by_caching = by_caching.min(Money::ZERO);
        }
        savings.add(self.caching_lever(), by_caching);
        if forecast.looks_back {
            // Without Bursar this step would not have been needed.
            savings.add(Lever::LookBacks, -untouched);
        }
        savings
    }

    /// The lever that answers for how the cache behaved.
    fn caching_lever(&self) -> Lever {
        let rewrite_surprised = self.forecast.compacts && !self.comparison.as_predicted;
        match self.at_fault {
            Some(lever) => lever,
            None if rewrite_surprised => Lever::Clearing,
            None => self.forecast.marker_lever,
        }
    }

    /// Of that prompt with this call's output.
    fn cost(&self, prompt: Tokens) -> Money {
        let tokens = Tokens { output: self.reported.tokens.output, ..prompt };
        self.price.costs(tokens, self.reported.factor).total()
    }

    fn attached_cost(&self) -> Money {
        let tokens = Tokens {
            cache_read: self.comparison.provider_tokens(self.forecast.attached.cached),
            cache_write: self.comparison.provider_tokens(self.forecast.attached.uncached),
            ..Tokens::default()
        };
        self.cost(tokens) - self.cost(Tokens::default())
    }

    fn baseline_cost(&self, rough: Tokens) -> Money {
        let bill = self.discount_removed_text(rough.scaled(self.comparison.ratio));
        if self.comparison.as_predicted { self.cost(bill) } else { self.cost(self.corrected(bill)) }
    }

    /// Counts the text that a baseline has beyond the request at the ratio of the conversation's
    /// growth, if that is the lower one.
    fn discount_removed_text(&self, bill: Tokens) -> Tokens {
        let growth = self.memory.growth;
        let mut discount = 0.0;
        if growth.rough > MIN_GROWTH_TOKENS {
            let ratio = self.memory.ratio.unwrap_or(1.0);
            discount = (1.0 - growth.provider / growth.rough / ratio).clamp(0.0, MAX_DISCOUNT);
        }
        let sent = self.comparison.expected;
        let beyond = prompt_less(bill, sent);
        let removed = bill.prompt().saturating_sub(sent.prompt());
        prompt_less(bill, beyond.scaled(discount * removed as f64 / beyond.prompt().max(1) as f64))
    }

    /// Corrects a bill that never happened by how the cache really behaved.
    fn corrected(&self, bill: Tokens) -> Tokens {
        let cache_read = self.corrected_read(&bill);
        let cached = bill.cache_read + bill.written();
        let provider_writes = self.comparison.actual.written() > 0;
        let written = if provider_writes { cached.saturating_sub(cache_read) } else { 0 };
        let is_long = bill.cache_write_long > 0;
        Tokens {
            input: bill.prompt() - cache_read - written,
            cache_read,
            cache_write: if is_long { 0 } else { written },
            cache_write_long: if is_long { written } else { 0 },
            output: bill.output,
        }
    }

    fn corrected_read(&self, bill: &Tokens) -> u64 {
        let Comparison { expected, actual, .. } = self.comparison;
        if actual.cache_read < expected.cache_read {
            // If the surprise may be our doing, a direct call is taken to have been spared it.
            let may_be_ours = self.at_fault.is_some() || self.forecast.compacts;
            let most = if may_be_ours { u64::MAX } else { actual.cache_read };
            return bill.cache_read.min(most);
        }
        let only_we_cache = bill.cache_read + bill.written() == 0 && expected.written() > 0;
        if only_we_cache {
            return 0;
        }
        let read_share = actual.cache_read as f64 / actual.prompt().max(1) as f64;
        bill.cache_read.max((bill.prompt() as f64 * read_share) as u64)
    }
}

/// What one prompt has more than the other, class by class.
fn prompt_less(one: Tokens, other: Tokens) -> Tokens {
    Tokens {
        input: one.input.saturating_sub(other.input),
        cache_read: one.cache_read.saturating_sub(other.cache_read),
        cache_write: one.cache_write.saturating_sub(other.cache_write),
        cache_write_long: one.cache_write_long.saturating_sub(other.cache_write_long),
        output: 0,
    }
}
