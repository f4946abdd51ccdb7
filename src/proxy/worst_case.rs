//! The most that a call could cost, and the budgets from outside the ledger that it must fit.

use super::identity::Identity;
use super::trip::Order;
use super::{Proxy, headers};
use crate::budget::{Amount, Budget, WorstCase};
use crate::dialect::Parameters;
use crate::json::Value;
use crate::money::Money;
use crate::planner::Plan;
use crate::pricing::Tokens;
use crate::pricing::estimate::assumed_ratio;
use crate::settings::Config;
use crate::transcript::Lifetime;

/// The margin on our count of a prompt, once its conversation has calibrated it and before.
const MARGINS: (f64, f64) = (1.1, 1.25);
/// What providers add to any prompt.
const OVERHEAD_TOKENS: u64 = 32;
/// The output limit of a model that the price table has none for.
const UNKNOWN_LIMIT: u64 = 128_000;
/// Held for a call that has no output limit and cannot be given one.
const ASSUMED_OUTPUT: u64 = 16_000;

/// A prompt in our rough tokens.
pub struct Prompt {
    /// As it should be billed.
    bill: Tokens,
    ratio: Option<f64>,
    /// The dearest way in which it could be cached.
    written: Option<Lifetime>,
}

impl Prompt {
    pub fn unplanned(rough: u64) -> Self {
        Self {
            bill: Tokens { input: rough, ..Tokens::default() },
            ratio: None,
            written: Some(Lifetime::Short),
        }
    }

    /// A prompt whose size the provider has reported before.
    pub fn known(bill: Tokens) -> Self {
        Self { bill, ratio: Some(1.0), written: Some(Lifetime::Long) }
    }

    pub fn planned(plan: &Plan, ratio: Option<f64>) -> Self {
        Self {
            bill: plan.forecast.bill,
            ratio,
            written: plan.marks.first().map(|mark| mark.lifetime),
        }
    }
}

impl Proxy {
    pub(super) fn outside_budgets(&self, config: &Config, identity: &Identity) -> Vec<Budget> {
        let mut budgets = config.budgets();
        if let Some(root) = &identity.root {
            budgets.extend(self.config.repository(root).budgets(&identity.caller.project));
        }
        budgets
    }

    pub(super) fn set_demand(&self, order: &mut Order, root: Value, prompt: Prompt) {
        let received = order.received.clone();
        let (model, dialect) =
            (&order.call.model, received.endpoint.dialect().filter(|_| root.exists()));
        let parameters = dialect
            .map_or(Parameters { answers: 1, ..Parameters::default() }, |dialect| {
                dialect.parameters(root)
            });
        order.expected = prompt.bill.scaled(prompt.ratio.unwrap_or_else(|| assumed_ratio(model)));
        let margin = if prompt.ratio.is_some() { MARGINS.0 } else { MARGINS.1 };
        order.counted = (order.expected.prompt() as f64 * margin) as u64 + OVERHEAD_TOKENS;
        let size = order.counted + self.learned.excess(model);
        let worst = match prompt.written {
            None => Tokens { input: size, ..Tokens::default() },
            Some(Lifetime::Short) => Tokens { cache_write: size, ..Tokens::default() },
            Some(Lifetime::Long) => Tokens { cache_write_long: size, ..Tokens::default() },
        };

        let price = received.config.prices.find(model);
        let costs = price.map(|price| {
            // A cheaper tier may be asked for and not granted.
            let factor = price.factor(&parameters.service, crate::time::now()).max(1.0);
            price.costs(Tokens { output: 1000 * parameters.answers, ..worst }, factor)
        });
        let costs = costs.unwrap_or_default();
        // The ChatGPT backend refuses fields that Codex does not send.
        let takes_limit = parameters.max_output.is_some()
            || !order.call.caller.subscription
                && !received.outgoing.uri.path().ends_with("/compact");
        let adjustable =
            dialect.is_some() && takes_limit && !headers::signs_body(&order.outgoing.headers);
        let unlimited = match price.and_then(|price| price.max_output).unwrap_or(UNKNOWN_LIMIT) {
            limit if adjustable => limit,
            limit => limit.min(ASSUMED_OUTPUT),
        };
        order.worst_case = WorstCase {
            model: model.clone(),
            priced: price.is_some(),
            prompt: Amount { cost: costs.total() - costs.output, tokens: size },
            per_output: Amount {
                cost: Money((costs.output.0 + 999) / 1000),
                tokens: parameters.answers,
            },
            max_output: parameters.max_output.unwrap_or(unlimited),
            least_output: adjustable.then_some(parameters.least_output),
        };
    }
}
