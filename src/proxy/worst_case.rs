//! Works out the most that a call could cost, which its budgets must have room for.

use super::call::PreparedCall;
use super::net::headers;
use super::state::learned::Learned;
use crate::budget::{Amount, OutputLimit, WorstCase};
use crate::dialect::Parameters;
use crate::json::Value;
use crate::ledger::Purpose;
use crate::money::Money;
use crate::planner::{Memory, Plan};
use crate::pricing::attachments::AttachmentRates;
use crate::pricing::estimate::{assumed_ratio, rough_tokens};
use crate::pricing::{Price, Tokens};
use crate::transcript::Lifetime;

/// The margin on our count of a prompt, once its conversation has calibrated it and before.
const CALIBRATED_MARGIN: f64 = 1.1;
const UNCALIBRATED_MARGIN: f64 = 1.25;
/// What providers add to any prompt.
const OVERHEAD_TOKENS: u64 = 32;
/// Held for a call that has no output limit and cannot be given one.
const ASSUMED_OUTPUT: u64 = 16_000;
/// A generous output limit is so many times the longest recent answer, and at least so many tokens.
const GENEROUS_MULTIPLE: u64 = 4;
const LEAST_GENEROUS_OUTPUT: u64 = 8192;
/// An answer that outlasts its client's patience is a long one. Up to this size, the client's own
/// limit is taken to say how long.
const LONGEST_MEANT_LIMIT: u64 = 32_000;
/// So many output tokens are priced together, since one may cost a fraction of our unit of money.
const PRICED_OUTPUT: u64 = 1000;
/// Nobody else runs these makers' models, so their limits are the same everywhere.
const CLOSED_MAKERS: [&str; 3] = ["anthropic", "openai", "gemini"];

/// A prompt in our rough tokens.
pub struct Prompt {
    /// As it should be billed.
    bill: Tokens,
    /// The provider's tokens for each rough one, if that is known.
    ratio: Option<f64>,
    /// The dearest way in which it could be cached.
    written: Option<Lifetime>,
    /// How many of its own tokens the provider last said that it had cached.
    cached: u64,
}

impl Prompt {
    pub fn unplanned(rough: u64) -> Self {
        let bill = Tokens { input: rough, ..Tokens::default() };
        Self { bill, ratio: None, written: Some(Lifetime::Short), cached: 0 }
    }

    /// Of a body that is not read as a transcript. Its attachments still do not count as text.
    pub fn of_body(body: &[u8], root: Value) -> Self {
        let mut rough = rough_tokens(body);
        for string in root.descendants().filter(|value| value.is_string()) {
            if let Some(tokens) = AttachmentRates::CLAUDE.tokens_if_attachment(&string.text()) {
                rough = rough.saturating_sub(rough_tokens(string.raw())) + tokens;
            }
        }
        Self::unplanned(rough)
    }

    /// A prompt whose size the provider has reported before.
    pub fn known(bill: Tokens) -> Self {
        Self { bill, ratio: Some(1.0), written: Some(Lifetime::Long), cached: bill.cache_read }
    }

    pub fn planned(plan: &Plan, memory: &Memory) -> Self {
        let written = plan.marks.first().map(|mark| mark.lifetime);
        let cached = memory.previous.as_ref().map_or(0, |previous| previous.cached);
        Self { bill: plan.forecast.bill, ratio: memory.ratio, written, cached }
    }

    /// That many tokens, billed in the dearest way that this prompt could be.
    fn at_its_dearest(&self, size: u64) -> Tokens {
        match self.written {
            None => Tokens { input: size, ..Tokens::default() },
            Some(Lifetime::Short) => Tokens { cache_write: size, ..Tokens::default() },
            Some(Lifetime::Long) => Tokens { cache_write_long: size, ..Tokens::default() },
        }
    }

    /// Its bill, if we predict a cache read and the provider's last usage bears that out.
    fn when_warm(&self, expected: Tokens, excess: u64) -> Option<Tokens> {
        let read = expected.cache_read.min(self.cached);
        let new = with_margin(expected.prompt() - read, UNCALIBRATED_MARGIN);
        // What our count missed in earlier calls has been cached with the rest.
        (read > 0).then(|| Tokens { cache_read: read + excess, ..self.at_its_dearest(new) })
    }
}

fn with_margin(tokens: u64, margin: f64) -> u64 {
    (tokens as f64 * margin) as u64 + OVERHEAD_TOKENS
}

/// Gives a call its expected prompt and its worst case. `root` is its body, where that can be read.
pub fn estimate(call: &mut PreparedCall, root: Value, prompt: Prompt, learned: &Learned) {
    let model = call.row.model.clone();
    let ratio = prompt.ratio.unwrap_or_else(|| assumed_ratio(&model));
    call.expected_prompt = prompt.bill.scaled(ratio);
    let margin = if prompt.ratio.is_some() { CALIBRATED_MARGIN } else { UNCALIBRATED_MARGIN };
    call.prompt_with_margin = with_margin(call.expected_prompt.prompt(), margin);
    let excess = learned.recent.excess(call);
    let cold = prompt.at_its_dearest(call.prompt_with_margin + excess);

    let mut parameters = match call.dialect() {
        Some(dialect) if root.exists() => dialect.parameters(root),
        _ => Parameters { answers: 1, ..Parameters::default() },
    };
    parameters.service.regional |= call.received.is_regional(&model);
    let now = crate::time::now();
    let known_price = call.received.config.prices.find_at(&model, now);
    let price = known_price.clone().unwrap_or_default();
    // A cheaper tier may be asked for and not granted.
    let factor = price.factor(&parameters.service, now).max(1.0);
    let amount = |tokens: Tokens| Amount {
        cost: price.costs(tokens, factor).total(),
        tokens: tokens.total(),
    };
    let output = PRICED_OUTPUT * parameters.answers;
    let output_cost = price.costs(Tokens { output, ..cold }, factor).output;
    let cost_per_output = (output_cost.0 as u64).div_ceil(PRICED_OUTPUT);

    let longest_answer = learned.recent.longest_answer(call);
    let generous_output = (GENEROUS_MULTIPLE * longest_answer).max(LEAST_GENEROUS_OUTPUT);
    let (max_output, output_limit) = output_limit(call, &parameters, &price, longest_answer);
    call.worst_case = WorstCase {
        model,
        priced: known_price.is_some(),
        prompt: amount(cold),
        warm_prompt: prompt.when_warm(call.expected_prompt, excess).map(amount),
        excess_tokens: excess,
        per_output: Amount { cost: Money(cost_per_output as i64), tokens: parameters.answers },
        max_output,
        generous_output,
        output_limit,
    };
    let may_write = call.dialect().is_some() || cost_per_output > 0;
    if may_write && !asks_for_stream(call, root) {
        let meant = parameters.max_output.unwrap_or_default().min(LONGEST_MEANT_LIMIT);
        call.unseen_output = generous_output.max(meant);
    }
}

fn asks_for_stream(call: &PreparedCall, root: Value) -> bool {
    let method = call.outgoing.uri.path().rsplit(['/', ':']).next().unwrap_or_default();
    root.get("stream").is_true() || method.contains("stream")
}

/// The most that the call can write, and what we can do about that.
fn output_limit(
    call: &PreparedCall,
    parameters: &Parameters,
    price: &Price,
    longest_answer: u64,
) -> (u64, OutputLimit) {
    // A summary that is cut short is of no use.
    let is_fixed =
        headers::signs_body(&call.outgoing.headers) || call.row.purpose == Purpose::Summary;
    // The ChatGPT backend refuses fields that Codex does not send.
    let refuses_new_fields =
        call.row.caller.subscription || call.received.outgoing.uri.path().ends_with("/compact");
    let is_added = parameters.max_output.is_none();
    let adjustable = OutputLimit::Adjustable { least: parameters.least_output, is_added };
    let assumed = price.max_output.unwrap_or(ASSUMED_OUTPUT).min(ASSUMED_OUTPUT);
    match (parameters.max_output, highest_limit_to_add(call, price)) {
        (Some(own), _) if is_fixed => (own, OutputLimit::Fixed),
        (Some(own), _) => (own, adjustable),
        (None, _) if is_fixed || refuses_new_fields => (assumed, OutputLimit::Fixed),
        (None, Some(highest)) => (highest, adjustable),
        (None, None) => (assumed, OutputLimit::Absent { longest_answer }),
    }
}

/// `None` unless we know what limit the server takes.
fn highest_limit_to_add(call: &PreparedCall, price: &Price) -> Option<u64> {
    let max_output = price.max_output.filter(|_| call.may_add_output_limit)?;
    match price.provider.as_deref() {
        Some(maker) if CLOSED_MAKERS.contains(&maker) => Some(max_output),
        // Whoever else serves an open model chooses its window.
        Some(maker) if maker != call.row.upstream => None,
        // Such servers refuse a limit that does not fit in the window beside the prompt.
        _ => {
            let room = price.window.unwrap_or(u64::MAX).checked_sub(call.prompt_with_margin)?;
            Some(max_output.min(room))
        }
    }
}
