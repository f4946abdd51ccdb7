//! The planner against a modelled provider: what Bursar would do to calls that it did not touch.

use serde::{Deserialize, Serialize};

use super::cache::comparison::Reported;
use super::cache::settlement::{Settlement, settle};
use super::draft::PlanInputs;
use super::edit::Edits;
use super::learning::verdicts::{Rule, Verdict};
use super::lever::{Lever, Savings};
use super::levers::renewals::{next_renewal, note_renewal};
use super::memory::{Memory, clamp_ratio};
use super::plan::{Plan, plan};
use super::policy::Tier;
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
    /// The settlement's, with what is charged ahead for renewals. The stop-loss must not see that.
    pub savings: Savings,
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
            factor: rules.factor(),
            is_flex: rules.tier == Tier::Flex,
            calls_tool,
            thinking,
            ..Reported::default()
        };
        let mut settlement =
            settle(&mut self.memory, plan.forecast.clone(), &reported, inputs.rules);

        settlement.savings.add(Lever::Summaries, -self.write_summary(&plan, inputs));
        let refund = self.prepaid_renewals;
        self.prepaid_renewals = renew_until(&mut self.memory.clone(), inputs, Millis::MAX);
        settlement.savings.add(Lever::Renewals, -renewals);
        let mut savings = settlement.savings;
        savings.add(Lever::Renewals, refund - self.prepaid_renewals);
        Step { plan, settlement, savings, direct, tokens, renewals, ratio }
    }

    /// No model is at hand, so a summary that the plan asks for is as large as expected. Returns its cost.
    fn write_summary(&mut self, plan: &Plan, inputs: PlanInputs) -> Money {
        self.memory.note_summaries(plan.is_done_with_summary(), plan.summary_too_long);
        let Some(job) = plan.summary_job.clone() else { return Money::ZERO };
        let bill = job.expected_bill;
        self.memory.ready_summary = Some(job.finish("", Some(bill.output)));
        let cost = inputs.rules.cost(bill);
        self.memory.saved.add(Lever::Summaries, -cost);
        cost
    }
}

/// Makes the renewals that fall due before `end`, and returns their cost.
fn renew_until(memory: &mut Memory, inputs: PlanInputs, end: Millis) -> Money {
    let mut total = Money::ZERO;
    while let Some(renewal) = next_renewal(memory, inputs)
        && renewal.due < end
    {
        let cost = inputs.rules.cost(renewal.tokens);
        note_renewal(memory, renewal.due, cost);
        total += cost;
    }
    total
}
