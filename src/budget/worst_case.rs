//! The most that a call could use, and what it must hold of that.

use super::limit::{Amount, Limit};
use crate::money::Money;

/// While fewer answers are known, the longest is taken to have so many tokens.
pub const ENOUGH_ANSWERS: usize = 10;
pub const ASSUMED_ANSWER: u64 = 4096;

#[derive(Clone, Debug, Default)]
pub struct WorstCase {
    pub model: String,
    pub priced: bool,
    /// With nothing read from the cache.
    pub prompt: Amount,
    /// As predicted, if the provider is known to have it cached.
    pub warm_prompt: Option<Amount>,
    /// Both include this much, by which recent prompts exceeded our count.
    pub excess_tokens: u64,
    /// What each token of the output limit can add.
    pub per_output: Amount,
    pub max_output: u64,
    /// Far more than the answers seen have needed.
    pub generous_output: u64,
    pub output_limit: OutputLimit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OutputLimit {
    /// The request may not be changed.
    #[default]
    Fixed,
    /// It can be lowered, or added if the request has none. Below `least`, the answer would be of no use.
    Adjustable { least: u64, is_added: bool },
    /// There is none, and the server might refuse ours. So `max_output` is a guess.
    Absent { longest_answer: u64 },
}

impl WorstCase {
    pub fn demand(&self, is_strict: bool) -> Demand {
        let most = self.max_output;
        let least = match self.output_limit {
            OutputLimit::Adjustable { least, .. } => least.min(most),
            OutputLimit::Absent { longest_answer } if !is_strict => longest_answer.min(most),
            OutputLimit::Absent { .. } | OutputLimit::Fixed => most,
        };
        Demand {
            prompt: self.warm_prompt.filter(|_| !is_strict).unwrap_or(self.prompt),
            per_output: self.per_output,
            least,
            enough: if is_strict { most } else { self.generous_output.clamp(least, most) },
            most,
        }
    }

    /// The least that the same call would hold once its cache has expired.
    pub fn least_hold_when_cold(&self, is_strict: bool) -> Amount {
        Demand { prompt: self.prompt, ..self.demand(is_strict) }.least_hold()
    }
}

/// What a call asks of its budgets.
pub struct Demand {
    prompt: Amount,
    per_output: Amount,
    /// In output tokens: with less it is refused, with less it would rather wait, and all that it can use.
    least: u64,
    pub enough: u64,
    pub most: u64,
}

impl Demand {
    pub fn hold(&self, output: u64) -> Amount {
        Amount {
            cost: self.prompt.cost + Money(self.per_output.cost.0.saturating_mul(output as i64)),
            tokens: self.prompt.tokens + self.per_output.tokens * output,
        }
    }

    pub fn least_hold(&self) -> Amount {
        self.hold(self.least)
    }

    /// The output that `room` buys, if that is of any use.
    pub fn output_within(&self, limit: Limit, room: i64) -> Option<u64> {
        let after_prompt = u64::try_from(room - limit.measure(self.prompt)).ok()?;
        let per_token = limit.measure(self.per_output) as u64;
        let affordable = after_prompt.checked_div(per_token).unwrap_or(u64::MAX);
        (affordable >= self.least).then_some(affordable.min(self.most))
    }
}
