//! Sums the shares of many calls, which is far quicker than storing each call's.

use super::label::Label;
use super::split::{Bill, Share};
use crate::digest::{Digest, DigestMap};
use crate::money::{Money, apportion};

/// A label's part of a number of calls.
pub struct SummedShare {
    pub label: Label,
    pub requests: u64,
    pub share: Share,
}

#[derive(Default)]
struct Sum {
    requests: u64,
    /// The number of the last call that carried it.
    last_call: u64,
    share: Share,
    /// In billionths of a dollar. They are rounded only when the sums are taken.
    prompt_cost: f64,
    waste: f64,
}

/// What is left to charge of one call's prompt. A provider reads the start from its cache, and writes
/// what follows.
pub struct PromptBill {
    /// Read, written and uncached, each with the cost of one token.
    classes: [(u64, f64); 3],
}

impl PromptBill {
    fn take(&mut self, mut tokens: u64, share: &mut Share) -> f64 {
        let mut cost = 0.0;
        let counts = [&mut share.cache_read, &mut share.cache_write, &mut share.input];
        for ((left, rate), count) in self.classes.iter_mut().zip(counts) {
            let taken = tokens.min(*left);
            *left -= taken;
            tokens -= taken;
            *count += taken;
            cost += taken as f64 * *rate;
        }
        cost
    }
}

/// Labels go by their numbers here.
#[derive(Default)]
pub struct Tally {
    numbers: DigestMap<usize>,
    labels: Vec<Label>,
    sums: Vec<Sum>,
    /// The labels whose sums are not empty.
    charged: Vec<usize>,
    calls: u64,
    prompt_cost: Money,
}

impl Tally {
    pub fn number_of(&mut self, label: Label) -> usize {
        let digest = Digest::of_all(&[label.source.name(), &label.name, &label.subject]);
        *self.numbers.entry(digest).or_insert_with(|| {
            self.labels.push(label);
            self.sums.push(Sum::default());
            self.labels.len() - 1
        })
    }

    /// All of what is returned must then be charged.
    pub fn begin_call(&mut self, Bill { tokens, costs, .. }: &Bill) -> PromptBill {
        self.calls += 1;
        self.prompt_cost += costs.cache_read + costs.cache_write + costs.input;
        let class = |tokens: u64, cost: Money| (tokens, cost.0 as f64 / tokens.max(1) as f64);
        PromptBill {
            classes: [
                class(tokens.cache_read, costs.cache_read),
                class(tokens.written(), costs.cache_write),
                class(tokens.input, costs.input),
            ],
        }
    }

    fn sum_in_call(&mut self, label: usize) -> &mut Sum {
        let sum = &mut self.sums[label];
        if sum.requests == 0 {
            self.charged.push(label);
        }
        sum.requests += u64::from(sum.last_call != self.calls);
        sum.last_call = self.calls;
        sum
    }

    /// Charges the prompt's next tokens to the label, and returns their cost.
    pub fn charge(&mut self, label: usize, tokens: u64, bill: &mut PromptBill) -> f64 {
        let sum = self.sum_in_call(label);
        let cost = bill.take(tokens, &mut sum.share);
        sum.prompt_cost += cost;
        cost
    }

    pub fn add_waste(&mut self, label: usize, cost: f64) {
        self.sum_in_call(label).waste += cost;
    }

    pub fn share_of(&mut self, label: usize) -> &mut Share {
        &mut self.sum_in_call(label).share
    }

    /// The sums since they were last taken. Their costs add up exactly.
    pub fn take(&mut self) -> Vec<SummedShare> {
        let charged = std::mem::take(&mut self.charged);
        let weights: Vec<u64> =
            charged.iter().map(|&label| self.sums[label].prompt_cost.ceil() as u64).collect();
        let costs = apportion(std::mem::take(&mut self.prompt_cost).0, &weights);
        let summed = |(label, prompt_cost): (usize, i64)| {
            let Sum { requests, mut share, waste, .. } = std::mem::take(&mut self.sums[label]);
            share.cost += Money(prompt_cost);
            share.waste = Money(waste as i64);
            SummedShare { label: self.labels[label].clone(), requests, share }
        };
        charged.into_iter().zip(costs).map(summed).collect()
    }
}
