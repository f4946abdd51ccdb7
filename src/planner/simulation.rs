//! The planner against a modelled provider: what Bursar would do to calls that it did not touch.

use serde::{Deserialize, Serialize};

use super::{
    Edits, Lever, Memory, Observed, Plan, PlanInputs, Settlement, next_renewal, plan, renewed,
    settle,
};
use crate::money::Money;
use crate::pricing::Tokens;
use crate::time::Millis;
use crate::transcript::Transcript;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Simulation {
    edits: Edits,
    pub memory: Memory,
    /// What renewals will have cost if no call follows. It is charged at once and refunded by the
    /// next call, so that the saving is right wherever the conversation ends.
    advance: Money,
}

pub struct Step {
    pub plan: Plan,
    pub settlement: Settlement,
    /// The call's cost without Bursar.
    pub direct: Money,
    /// What it would be billed with Bursar, and the renewals since the call before.
    pub tokens: Tokens,
    pub renewals: Money,
    /// The provider's tokens for each rough one.
    pub ratio: f64,
}

impl Simulation {
    /// Plans and prices one call. `prompt` is its real size without Bursar, where that is known.
    pub fn step(
        &mut self,
        transcript: &Transcript,
        at: PlanInputs,
        prompt: Option<u64>,
        output: u64,
        calls_tool: bool,
    ) -> Step {
        let renewals = renew_until(&mut self.memory, at, at.now);
        // No model is at hand to write a summary, so the planner falls back to its digest.
        self.memory.summary_failed = true;
        let plan = plan(transcript, &self.edits, &self.memory, at, &Default::default());
        plan.new_edits.iter().for_each(|edit| self.edits.insert(edit.clone()));

        let ratio = prompt
            .map_or(self.memory.ratio.unwrap_or(1.0), |prompt| {
                prompt as f64 / transcript.tokens().max(1) as f64
            })
            .clamp(0.25, 4.0);
        let billed = |rough: Tokens| Tokens { output, ..rough.scaled(ratio) };
        let tokens = billed(plan.forecast.bill);
        let seen = Observed {
            tokens,
            context: Some(tokens.prompt()),
            factor: 1.0,
            calls_tool,
            ..Observed::default()
        };
        let mut account = settle(&mut self.memory, plan.forecast.clone(), &seen, at.rules);

        let advance = renew_until(&mut self.memory.clone(), at, Millis::MAX);
        account.savings.add(
            Lever::Renewals,
            std::mem::replace(&mut self.advance, advance) - renewals - advance,
        );
        Step {
            direct: at.rules.price.cost(billed(plan.forecast.shadow_bills[0])),
            plan,
            settlement: account,
            tokens,
            renewals,
            ratio,
        }
    }
}

/// Makes the renewals that fall due before `end`, and returns their cost.
fn renew_until(memory: &mut Memory, at: PlanInputs, end: Millis) -> Money {
    let mut total = Money::ZERO;
    while let Some(renewal) = next_renewal(memory, at).filter(|renewal| renewal.due < end) {
        let cost = at.rules.price.cost(renewal.tokens);
        renewed(memory, renewal.due, cost);
        total += cost;
    }
    total
}
