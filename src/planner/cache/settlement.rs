//! Compares an answered call with its forecast: what was saved, what missed, what misbehaved.

use super::cause::Cause;
use super::checks::{self, Failure, Findings, ForeseenMiss};
use super::comparison::{Comparison, Reported};
use super::forecast::Forecast;
use super::miss::Miss;
use super::model::Prefixes;
use super::savings::AnsweredCall;
use crate::money::Money;
use crate::planner::learning::habits::Wait;
use crate::planner::learning::record::{Record, Stopped};
use crate::planner::learning::stop_loss::Occasion;
use crate::planner::learning::verdicts::Rule;
use crate::planner::lever::{Lever, Savings};
use crate::planner::memory::{Memory, clamp_ratio};
use crate::planner::model_rules::ModelRules;
use crate::planner::retrieved::HintUse;

#[derive(Default)]
pub struct Settlement {
    pub savings: Savings,
    pub miss: Option<Miss>,
    pub findings: Findings,
    /// The wait before this call.
    pub wait: Option<Wait>,
    cost: Money,
    /// The lever that a look-back counts against.
    looks_back: Option<Lever>,
    hints: HintUse,
    foreseen_miss: Option<ForeseenMiss>,
    /// Set on a conversation's first call.
    opening: Option<Prefixes>,
    /// The conversation has added its first turn.
    went_on: bool,
}

impl Settlement {
    /// Enters the call in its caller's record, and returns the levers that this stops.
    pub fn enter_in(&self, record: &mut Record, occasion: Occasion) -> Vec<Stopped> {
        if let Some(prefixes) = &self.opening {
            record.note_begun(prefixes.clone(), occasion.now);
        }
        if self.went_on {
            record.note_went_on();
        }
        if let Some(ForeseenMiss { cause, happened }) = self.foreseen_miss {
            record.note_harmless(cause, !happened);
        }
        if let Some(lever) = self.findings.held {
            record.note_prediction_held(lever);
        }
        let mut stopped = Vec::new();
        if let Some(Failure { lever, reason, is_certain }) = &self.findings.failure {
            stopped.extend(record.note_failure(*lever, reason, *is_certain, occasion.now));
        }
        for lever in Lever::HIDING.into_iter().chain(Lever::LOSSLESS) {
            let mut saved = self.savings.of(lever);
            if self.looks_back == Some(lever) {
                saved += self.savings.of(Lever::LookBacks);
            }
            if saved != Money::ZERO {
                stopped.extend(record.note_saving(lever, saved, self.cost, occasion));
            }
        }
        stopped.extend(record.note_hints(
            &self.hints,
            self.savings.of(Lever::Retrieval),
            occasion.now,
        ));
        stopped
    }
}

/// Also brings the conversation's memory up to date.
pub fn settle(
    memory: &mut Memory,
    forecast: Forecast,
    reported: &Reported,
    rules: &ModelRules,
) -> Settlement {
    if let Some(size) = reported.size_of(&forecast) {
        calibrate(memory, &forecast, size);
    }
    memory.touched |= forecast.touches;
    let mut comparison = Comparison::new(&forecast, reported, memory.ratio);
    let findings = checks::check(memory, &forecast, reported, &comparison, rules);
    comparison.as_predicted &= findings.failure.is_none();
    let mut savings = Savings::default();
    if memory.touched && !findings.cleared_otherwise {
        let call = AnsweredCall {
            forecast: &forecast,
            reported,
            comparison: &comparison,
            density_of_growth: memory.density_of_growth(),
            price: &rules.price,
            at_fault: findings.failure.as_ref().map(|failure| failure.lever),
        };
        savings = call.savings();
    }
    let cost = rules.price.costs(reported.tokens, reported.factor).total();
    memory.saved.add_all(&savings);
    memory.direct += cost + savings.on_the_bill() - savings.of(Lever::Flex).max(Money::ZERO);

    let settlement = Settlement {
        savings: if rules.priced { savings } else { Savings::default() },
        miss: miss(memory, &forecast, reported, rules),
        wait: memory.previous.as_ref().map(|previous| Wait {
            duration: forecast.request.at - previous.at,
            after_tool_call: previous.called_tool,
        }),
        cost,
        looks_back: forecast.looks_back,
        hints: forecast.hints.clone(),
        foreseen_miss: checks::check_foreseen_miss(&forecast, &comparison),
        opening: memory.previous.is_none().then(|| forecast.request.prefixes.clone()),
        went_on: forecast.adds_turn && !memory.has_gone_on,
        findings,
    };
    remember_findings(memory, &settlement.findings);
    remember(memory, forecast, reported, &comparison);
    settlement
}

/// Learns how the provider's tokens stand to our rough ones, from a prompt of `size` of the former.
fn calibrate(memory: &mut Memory, forecast: &Forecast, size: u64) {
    let rough = forecast.bill.prompt().max(1) as f64;
    let only_adds = !forecast.compacts && !forecast.replaced_end;
    // What a request adds is like what we remove, and its ratio may differ from the whole prompt's.
    if only_adds
        && let Some(previous) = &memory.previous
        && let Some(ratio) = memory.ratio
    {
        memory.growth.provider += size as f64 - previous.prompt as f64;
        memory.growth.rough += rough - previous.prompt as f64 / ratio;
    }
    memory.ratio = Some(clamp_ratio(size as f64 / rough));
}

fn remember(memory: &mut Memory, forecast: Forecast, reported: &Reported, comparison: &Comparison) {
    let mut request = forecast.request;
    request.prompt = reported.context.unwrap_or(comparison.provider_tokens(request.prompt));
    request.long_cached = comparison.provider_tokens(request.long_cached);
    request.clearable = comparison.provider_tokens(request.clearable);
    request.cached = (reported.tokens.cache_read + reported.tokens.written()).min(request.prompt);
    request.called_tool = reported.calls_tool;
    request.as_predicted = comparison.is_comparable && comparison.as_predicted;

    // The answer is the next turn. A rewind makes any later ones void.
    memory.thinking.resize(request.turns as usize, 0);
    memory.thinking.push((reported.thinking as f64 / comparison.ratio) as u32);
    if request.tier != memory.tier() {
        memory.other_tiers_cache = std::mem::take(&mut memory.cache);
    }
    memory.previous = Some(request);
    memory.calls += 1;
    memory.hints.note(&forecast.hints);
    if forecast.compacts {
        memory.unexplained_refusals = 0;
    }
    memory.has_gone_on |= forecast.adds_turn;
    memory.was_rewritten = forecast.is_rewritten;
    memory.look_backs += u32::from(forecast.looks_back.is_some());
    memory.replaced_ends = if forecast.replaced_end { memory.replaced_ends + 1 } else { 0 };
    memory.cache = forecast.cache;
    memory.baseline_caches = forecast.baseline_caches;
    memory.cache_key = forecast.cache_key;
}

fn remember_findings(memory: &mut Memory, findings: &Findings) {
    memory.failed.retain(|lever| Some(*lever) != findings.held);
    let Some(Failure { lever, is_certain, .. }) = findings.failure else { return };
    memory.note_failure(lever);
    if is_certain {
        memory.stop(lever);
    }
    let dropped_thinking = findings.verdict.is_some_and(|verdict| verdict.rule == Rule::Thinking);
    memory.stubs_void_thinking |= dropped_thinking && lever == Lever::Clearing;
}

fn miss(
    memory: &Memory,
    forecast: &Forecast,
    reported: &Reported,
    rules: &ModelRules,
) -> Option<Miss> {
    let (size_before, cause) = match &memory.previous {
        Some(previous) => (previous.prompt, forecast.miss_cause),
        None => (memory.predecessor_size?, Cause::AgentCompacted),
    };
    let reusable = size_before.min(reported.size_of(forecast)?);
    Miss::of(cause, reusable, reported.tokens, reported.factor, rules)
}
