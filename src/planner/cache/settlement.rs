//! Compares an answered call with its forecast: what was saved, what missed, what misbehaved.

use super::comparison::{Comparison, Reported};
use super::forecast::Forecast;
use super::miss::{Cause, Miss};
use super::savings::{AnsweredCall, Savings};
use crate::planner::habits::Wait;
use crate::planner::lever::{Decision, Lever};
use crate::planner::memory::{Memory, clamp_ratio};
use crate::planner::model_rules::ModelRules;
use crate::pricing::Tokens;

/// A smaller cache read that fails to happen says nothing about a lever.
const MIN_TELLING_READ_TOKENS: u64 = 4000;
/// A miss is at least this large, and a twentieth of what could have been read.
const MIN_MISS_TOKENS: u64 = 1024;

#[derive(Default)]
pub struct Settlement {
    pub savings: Savings,
    pub miss: Option<Miss>,
    /// A lever that did not do what was predicted, and should be turned off.
    pub fault: Option<Decision>,
    /// The wait before this call.
    pub wait: Option<Wait>,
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
    let comparison = Comparison::new(&forecast, reported, memory.ratio);
    let fault = fault(memory, &forecast, reported, &comparison);
    let mut savings = Savings::default();
    if memory.touched && rules.priced {
        let call = AnsweredCall {
            forecast: &forecast,
            reported,
            comparison: &comparison,
            memory,
            price: &rules.price,
            at_fault: fault.as_ref().map(|fault| fault.lever),
        };
        savings = call.savings();
    }
    let miss = miss(memory, &forecast, reported, rules);
    let wait = memory.previous.as_ref().map(|previous| Wait {
        duration: forecast.request.at - previous.at,
        after_tool_call: previous.called_tool,
    });
    remember(memory, forecast, reported, &comparison);
    Settlement { savings, miss, fault, wait }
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

    memory.previous = Some(request);
    memory.calls += 1;
    memory.look_backs += u32::from(forecast.looks_back);
    memory.replaced_ends = if forecast.replaced_end { memory.replaced_ends + 1 } else { 0 };
    memory.cache = forecast.cache;
    memory.baseline_caches = forecast.baseline_caches;
    memory.cache_key = forecast.cache_key;
}

fn fault(
    memory: &Memory,
    forecast: &Forecast,
    reported: &Reported,
    comparison: &Comparison,
) -> Option<Decision> {
    if !comparison.is_comparable {
        return None;
    }
    if reported.thinking_dropped && forecast.compacts {
        let lever = if forecast.removed.summaries > 0 { Lever::Summaries } else { Lever::Clearing };
        return Some(Decision { lever, reason: "the provider dropped thinking after it".into() });
    }
    if forecast.provider_clears && reported.cleared_results == Some(0) {
        let reason = "the provider cleared nothing when asked to".into();
        return Some(Decision { lever: Lever::Clearing, reason });
    }
    let read = comparison.actual.cache_read;
    let predicted = comparison.expected.cache_read;
    let was_reliable = memory.previous.as_ref().is_some_and(|previous| previous.as_predicted);
    let fell_far_short = predicted >= MIN_TELLING_READ_TOKENS && read < predicted / 2;
    if !was_reliable || !fell_far_short {
        return None;
    }
    let was_lengthened =
        comparison.expected.cache_write_long > 0 && forecast.marker_lever == Lever::Lifetimes;
    let lever = if was_lengthened { Lever::Lifetimes } else { forecast.relies_on? };
    // One miss may be an eviction. Markers are too plainly right to give up for that.
    if lever == Lever::Markers {
        return None;
    }
    let reason =
        format!("{predicted} tokens should have been read from the cache, and {read} were");
    Some(Decision { lever, reason })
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
    let actual = reported.tokens;
    let reusable = size_before.min(reported.size_of(forecast)?);
    let tokens = reusable.saturating_sub(actual.cache_read);
    if tokens < rules.cache.min_tokens.max(MIN_MISS_TOKENS) || tokens < reusable / 20 {
        return None;
    }
    let paid = rules.price.costs(actual, reported.factor);
    let share_of_unread = tokens as f64 / (actual.input + actual.written()).max(1) as f64;
    let cost = (paid.input + paid.cache_write).times(share_of_unread);

    let all_read = Tokens { cache_read: actual.prompt(), ..Tokens::default() };
    let share_of_prompt = tokens as f64 / actual.prompt().max(1) as f64;
    let cost_if_read =
        rules.price.costs(all_read, reported.factor).cache_read.times(share_of_prompt);
    Some(Miss { cause, tokens, cost: rules.priced.then_some(cost - cost_if_read) })
}
