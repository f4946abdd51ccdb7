//! The most that a call could cost, which its budgets must have room for.

use super::call::PreparedCall;
use super::net::headers;
use super::state::learned::Learned;
use crate::budget::{Amount, WorstCase};
use crate::dialect::Parameters;
use crate::json::Value;
use crate::ledger::Purpose;
use crate::money::Money;
use crate::planner::Plan;
use crate::pricing::estimate::assumed_ratio;
use crate::pricing::{Costs, Tokens};
use crate::transcript::Lifetime;

/// The margin on our count of a prompt, once its conversation has calibrated it and before.
const CALIBRATED_MARGIN: f64 = 1.1;
const UNCALIBRATED_MARGIN: f64 = 1.25;
/// What providers add to any prompt.
const OVERHEAD_TOKENS: u64 = 32;
/// The output limit of a model that the price table has none for.
const UNKNOWN_LIMIT: u64 = 128_000;
/// Held for a call that has no output limit and cannot be given one.
const ASSUMED_OUTPUT: u64 = 16_000;
/// So many output tokens are priced together, since one may cost a fraction of our unit of money.
const PRICED_OUTPUT: u64 = 1000;

/// A prompt in our rough tokens.
pub struct Prompt {
    /// As it should be billed.
    bill: Tokens,
    /// The provider's tokens for each rough one, if that is known.
    ratio: Option<f64>,
    /// The dearest way in which it could be cached.
    written: Option<Lifetime>,
}

impl Prompt {
    pub fn unplanned(rough: u64) -> Self {
        let bill = Tokens { input: rough, ..Tokens::default() };
        Self { bill, ratio: None, written: Some(Lifetime::Short) }
    }

    /// A prompt whose size the provider has reported before.
    pub fn known(bill: Tokens) -> Self {
        Self { bill, ratio: Some(1.0), written: Some(Lifetime::Long) }
    }

    pub fn planned(plan: &Plan, ratio: Option<f64>) -> Self {
        let written = plan.marks.first().map(|mark| mark.lifetime);
        Self { bill: plan.forecast.bill, ratio, written }
    }

    /// That many tokens, billed in the dearest way that this prompt could be.
    fn at_its_dearest(&self, size: u64) -> Tokens {
        match self.written {
            None => Tokens { input: size, ..Tokens::default() },
            Some(Lifetime::Short) => Tokens { cache_write: size, ..Tokens::default() },
            Some(Lifetime::Long) => Tokens { cache_write_long: size, ..Tokens::default() },
        }
    }
}

/// Gives a call its expected prompt and its worst case. `root` is its body, where that can be read.
pub fn estimate(call: &mut PreparedCall, root: Value, prompt: Prompt, learned: &Learned) {
    let model = &call.row.model;
    call.expected_prompt = prompt.bill.scaled(prompt.ratio.unwrap_or_else(|| assumed_ratio(model)));
    let margin = if prompt.ratio.is_some() { CALIBRATED_MARGIN } else { UNCALIBRATED_MARGIN };
    call.prompt_with_margin =
        (call.expected_prompt.prompt() as f64 * margin) as u64 + OVERHEAD_TOKENS;
    let size = call.prompt_with_margin + learned.excess(model);

    let (parameters, is_adjustable) = match call.dialect() {
        Some(dialect) if root.exists() => {
            let parameters = dialect.parameters(root);
            let is_adjustable = takes_output_limit(call, &parameters);
            (parameters, is_adjustable)
        }
        _ => (Parameters { answers: 1, ..Parameters::default() }, false),
    };
    let now = crate::time::now();
    let price = call.received.config.prices.find_at(model, now);
    let mut costs = Costs::default();
    if let Some(price) = price {
        // A cheaper tier may be asked for and not granted.
        let factor = price.factor(&parameters.service, now).max(1.0);
        let output = PRICED_OUTPUT * parameters.answers;
        costs = price.costs(Tokens { output, ..prompt.at_its_dearest(size) }, factor);
    }
    let models_limit = price.and_then(|price| price.max_output).unwrap_or(UNKNOWN_LIMIT);
    let default_limit = if is_adjustable { models_limit } else { models_limit.min(ASSUMED_OUTPUT) };
    let cost_per_output = (costs.output.0 as u64).div_ceil(PRICED_OUTPUT);
    call.worst_case = WorstCase {
        model: model.clone(),
        priced: price.is_some(),
        prompt: Amount { cost: costs.total() - costs.output, tokens: size },
        per_output: Amount { cost: Money(cost_per_output as i64), tokens: parameters.answers },
        max_output: parameters.max_output.unwrap_or(default_limit),
        least_output: is_adjustable.then_some(parameters.least_output),
    };
}

/// Whether we could lower the call's output limit, or give it one.
fn takes_output_limit(call: &PreparedCall, parameters: &Parameters) -> bool {
    // A summary that is cut short is of no use.
    if headers::signs_body(&call.outgoing.headers) || call.row.purpose == Purpose::Summary {
        return false;
    }
    // The ChatGPT backend refuses fields that Codex does not send.
    let refuses_new_fields =
        call.row.caller.subscription || call.received.outgoing.uri.path().ends_with("/compact");
    parameters.max_output.is_some() || !refuses_new_fields
}
