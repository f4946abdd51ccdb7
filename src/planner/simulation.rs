//! The planner against a modelled provider: what Bursar would do to calls that it did not touch.

use serde::{Deserialize, Serialize};

use super::cache::comparison::Reported;
use super::cache::settlement::{Settlement, settle};
use super::draft::PlanInputs;
use super::edit::Edits;
use super::learning::verdicts::{Rule, Verdict};
use super::lever::Lever;
use super::levers::renewals::{next_renewal, note_renewal};
use super::memory::{Memory, clamp_ratio};
use super::plan::{Plan, plan};
use super::retrieved::Retrieved;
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
    #[serde(rename = "advance")]
    prepaid_renewals: Money,
}

/// What a call used without Bursar.
#[derive(Clone, Copy)]
pub struct RealUsage {
    pub prompt: Option<u64>,
    pub output: u64,
    /// The part of the output that was thinking.
    pub thinking: u64,
    pub calls_tool: bool,
}

pub struct Step {
    pub plan: Plan,
    pub settlement: Settlement,
    /// The call's cost without Bursar.
    pub direct: Money,
    /// What it would be billed with Bursar.
    pub tokens: Tokens,
    /// The cost of the renewals since the call before.
    pub renewals: Money,
    /// The provider's tokens for each rough one.
    pub ratio: f64,
}

impl Simulation {
    /// Plans and prices one call.
    pub fn step(&mut self, transcript: &Transcript, inputs: PlanInputs, usage: RealUsage) -> Step {
        let RealUsage { output, thinking, calls_tool, .. } = usage;
        // The modelled provider keeps to its rules, so nothing is left to confirm.
        let mut rules = inputs.rules.clone();
        rules.note(Verdict { rule: Rule::Renewal, holds: true });
        let inputs = PlanInputs { rules: &rules, ..inputs };
        let renewals = renew_until(&mut self.memory, inputs, inputs.now);
        // No model is at hand to write a summary, so the planner falls back to its digest.
        self.memory.summary_failed = true;
        let plan = plan(transcript, &self.edits, &self.memory, inputs, &Retrieved::default());
        self.edits.insert_all(&plan.new_edits);

        let untouched = plan.forecast.baseline_bills.untouched.prompt();
        let ratio = clamp_ratio(match usage.prompt {
            Some(prompt) => prompt as f64 / untouched.max(1) as f64,
            None => self.memory.ratio.unwrap_or(1.0),
        });
        let billed = |rough: Tokens| Tokens { output, ..rough.scaled(ratio) };
        let tokens = billed(plan.forecast.bill);
        let direct = inputs.rules.price.cost(billed(plan.forecast.baseline_bills.untouched));
        let reported = Reported {
            tokens,
            context: Some(tokens.prompt()),
            factor: 1.0,
            calls_tool,
            thinking,
            ..Reported::default()
        };
        let mut settlement =
            settle(&mut self.memory, plan.forecast.clone(), &reported, inputs.rules);

        let refund = self.prepaid_renewals;
        self.prepaid_renewals = renew_until(&mut self.memory.clone(), inputs, Millis::MAX);
        settlement.savings.add(Lever::Renewals, refund - renewals - self.prepaid_renewals);
        Step { plan, settlement, direct, tokens, renewals, ratio }
    }
}

/// Makes the renewals that fall due before `end`, and returns their cost.
fn renew_until(memory: &mut Memory, inputs: PlanInputs, end: Millis) -> Money {
    let mut total = Money::ZERO;
    while let Some(renewal) = next_renewal(memory, inputs)
        && renewal.due < end
    {
        let cost = inputs.rules.price.cost(renewal.tokens);
        note_renewal(memory, renewal.due, cost);
        total += cost;
    }
    total
}
