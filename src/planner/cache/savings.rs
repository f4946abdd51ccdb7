//! What a call saved, by lever: the steps between the bills of its baselines and its own.

use super::comparison::{Comparison, Reported};
use super::forecast::{AttachedTokens, Forecast};
use crate::money::Money;
use crate::planner::lever::{Lever, Savings};
use crate::planner::policy::Tier;
use crate::pricing::{Price, Tokens};

/// An answered call whose savings are to be estimated.
pub struct AnsweredCall<'a> {
    pub forecast: &'a Forecast,
    pub reported: &'a Reported,
    pub comparison: &'a Comparison,
    /// See `Memory::density_of_growth`.
    pub density_of_growth: f64,
    pub price: &'a Price,
    /// The lever that did not do what was predicted, if one is known.
    pub at_fault: Option<Lever>,
}

impl AnsweredCall<'_> {
    pub fn savings(&self) -> Savings {
        let Self { forecast, comparison, .. } = *self;
        let cost_untouched = self.baseline_cost(forecast.baseline_bills.untouched);
        let cost_after_first_sight = self.baseline_cost(forecast.baseline_bills.first_sight);
        let cost_after_all_edits = self.baseline_cost(forecast.baseline_bills.all_edits);
        // Where the forecast held, its own figure stands in for the bill, so that rounding in our
        // token counts cancels out. Where it failed, the real bill counts in full.
        let sent = if comparison.as_predicted { comparison.expected } else { comparison.actual };

        let removed = forecast.removed;
        let is_shortened = removed.trimming + removed.repeats > 0;
        let only_attached = !is_shortened && forecast.attached != AttachedTokens::default();
        // If nothing else happened at first sight, the step between two baselines is the exact cost.
        let cost_of_attached = if only_attached {
            cost_after_first_sight - cost_untouched
        } else {
            self.attached_cost()
        };
        let mut saved_by_shortening = cost_untouched - cost_after_first_sight + cost_of_attached;
        let mut saved_by_compacting = cost_after_first_sight - cost_after_all_edits;
        // Recalled text is carried at the cost of the lever that had removed it.
        if !is_shortened && removed.clearing + removed.summaries > 0 {
            saved_by_compacting += std::mem::take(&mut saved_by_shortening);
        }

        let mut savings = Savings::default();
        savings.add(Lever::Retrieval, -cost_of_attached);
        savings.share(
            saved_by_shortening,
            [Lever::Repeats, Lever::Trimming],
            [removed.repeats, removed.trimming],
        );
        savings.share(
            saved_by_compacting,
            [Lever::Summaries, Lever::Clearing],
            [removed.summaries, removed.clearing],
        );
        let mut saved_by_caching = cost_after_all_edits - self.cost(sent);
        // A cache that did better than expected is to our credit only if we had a hand in it.
        if !comparison.as_predicted && forecast.relies_on.is_none() {
            saved_by_caching = saved_by_caching.min(Money::ZERO);
        }
        savings.add(self.caching_lever(), saved_by_caching);
        if forecast.looks_back.is_some() {
            // Without Bursar this step would not have been needed.
            savings.add(Lever::LookBacks, -cost_untouched);
        } else if let Some(factor) = self.factor_of_our_tier() {
            savings.add(Lever::Flex, cost_untouched.times(1.0 / factor) - cost_untouched);
        }
        savings
    }

    /// A tier that the agent asked for, or that was not granted, is no saving of ours.
    fn factor_of_our_tier(&self) -> Option<f64> {
        let is_ours = self.forecast.request.tier == Tier::Flex && self.reported.is_flex;
        self.price.flex_factor().filter(|_| is_ours)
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

    /// A baseline's extra text is counted as what the conversation has grown by, lest we overstate the saving.
    fn discount_removed_text(&self, bill: Tokens) -> Tokens {
        let discount = 1.0 - self.density_of_growth;
        let sent = self.comparison.expected;
        let extra_by_class = prompt_less(bill, sent);
        let extra_in_all = bill.prompt().saturating_sub(sent.prompt());
        let tokens_to_discount = discount * extra_in_all as f64;
        let share_to_discount = tokens_to_discount / extra_by_class.prompt().max(1) as f64;
        prompt_less(bill, extra_by_class.scaled(share_to_discount))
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
