//! What an answer shows of the levers, and of the rules that they rest on.

use super::cause::Cause;
use super::comparison::{Comparison, Reported};
use super::forecast::Forecast;
use crate::planner::learning::verdicts::{Rule, Verdict};
use crate::planner::lever::Lever;
use crate::planner::memory::Memory;
use crate::planner::model_rules::ModelRules;

/// A smaller cache read that fails to happen says nothing about a lever.
const MIN_TELLING_READ_TOKENS: u64 = 2000;

/// A lever did not do what was predicted.
#[derive(Clone, Debug)]
pub struct Failure {
    pub lever: Lever,
    pub reason: String,
    /// It is no accident: the conversation's last check failed too, or the provider named the cause.
    pub is_certain: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The lever whose prediction came true.
    pub held: Option<Lever>,
    pub failure: Option<Failure>,
    pub verdict: Option<Verdict>,
    /// The provider cleared other results than we asked for, so the forecast says nothing of savings.
    pub cleared_otherwise: bool,
}

/// `memory` is as it was before the call.
pub fn check(
    memory: &Memory,
    forecast: &Forecast,
    reported: &Reported,
    comparison: &Comparison,
    rules: &ModelRules,
) -> Findings {
    if let Some(findings) = check_thinking(forecast, reported) {
        return findings;
    }
    if !comparison.is_comparable {
        return Findings::default();
    }
    let findings = check_cleared_results(memory, forecast, reported, rules);
    findings.unwrap_or_else(|| check_cache_read(memory, forecast, comparison))
}

fn failed(memory: &Memory, lever: Lever, reason: String) -> Option<Failure> {
    Some(Failure { lever, reason, is_certain: memory.failed.contains(&lever) })
}

fn check_thinking(forecast: &Forecast, reported: &Reported) -> Option<Findings> {
    if !reported.thinking_dropped {
        return None;
    }
    let lever = forecast.rewrites_history?;
    let reason = "the provider dropped thinking after it".to_owned();
    Some(Findings {
        failure: Some(Failure { lever, reason, is_certain: true }),
        verdict: Some(Verdict { rule: Rule::Thinking, holds: false }),
        ..Findings::default()
    })
}

/// `None` unless the provider's count of cleared results is a surprise.
fn check_cleared_results(
    memory: &Memory,
    forecast: &Forecast,
    reported: &Reported,
    rules: &ModelRules,
) -> Option<Findings> {
    let asked = forecast.provider_clearing.as_ref()?;
    let cleared = reported.cleared_results.filter(|cleared| *cleared != asked.expected)?;
    let mut findings = Findings { cleared_otherwise: true, ..Findings::default() };
    // It may pass over results that are too small to clear, so a few less is no surprise.
    let is_nearly_all = (asked.expected.div_ceil(2)..asked.expected).contains(&cleared);
    if cleared == asked.if_counted_otherwise {
        let holds = rules.verdicts.differs(Rule::Keep);
        findings.verdict = Some(Verdict { rule: Rule::Keep, holds });
    } else if is_nearly_all {
        return None;
    } else {
        let reason = format!("the provider cleared {cleared} results of {}", asked.expected);
        findings.failure = failed(memory, Lever::Clearing, reason);
    }
    Some(findings)
}

/// Our counts are rough, so half of a predicted cache read confirms it.
pub fn reads_as_predicted(read: u64, predicted: u64) -> bool {
    read >= predicted / 2
}

fn check_cache_read(memory: &Memory, forecast: &Forecast, comparison: &Comparison) -> Findings {
    let mut findings = Findings::default();
    let Some(lever) = forecast.relies_on else { return findings };
    let read = comparison.actual.cache_read;
    let predicted = comparison.expected.cache_read;
    // Other conversations may keep the preamble cached, so only what follows it is telling.
    let preamble = comparison.provider_tokens(forecast.preamble);
    let predicted_history = predicted.saturating_sub(preamble);
    if predicted_history < MIN_TELLING_READ_TOKENS {
        return findings;
    }
    let holds = reads_as_predicted(read.saturating_sub(preamble), predicted_history);
    if forecast.tests_renewal {
        findings.verdict = Some(Verdict { rule: Rule::Renewal, holds });
    }
    let is_no_accident = holds || memory.failed.contains(&lever);
    if forecast.tests_clearing && is_no_accident {
        findings.verdict = Some(Verdict { rule: Rule::Clearing, holds });
    }
    if holds {
        let is_proven = lever != Lever::Renewals || forecast.tests_renewal;
        findings.held = is_proven.then_some(lever);
        return findings;
    }
    let was_reliable = memory.previous.as_ref().is_some_and(|previous| previous.as_predicted);
    let is_telling = was_reliable || memory.failed.contains(&lever);
    // Markers are judged by their money alone, since giving them up costs far more than a few misses.
    if is_telling && lever != Lever::Markers {
        let reason =
            format!("{predicted} tokens should have been read from the cache, and {read} were");
        findings.failure = failed(memory, lever, reason);
    }
    findings
}

/// A change or a pause that should have lost the cache.
#[derive(Clone, Copy, Debug)]
pub struct ForeseenMiss {
    pub cause: Cause,
    pub happened: bool,
}

/// `None` if no miss was foreseen, or if the usage does not tell.
pub fn check_foreseen_miss(forecast: &Forecast, comparison: &Comparison) -> Option<ForeseenMiss> {
    let cause = forecast.foreseen_miss.filter(|_| comparison.is_comparable)?;
    let mut explained = comparison.expected.cache_read;
    if cause == Cause::Expired {
        explained = explained.max(comparison.provider_tokens(forecast.preamble));
    }
    if comparison.actual.cache_read > explained + comparison.tolerance() {
        return Some(ForeseenMiss { cause, happened: false });
    }
    let unexplained = comparison.actual.prompt().saturating_sub(explained);
    let is_telling = !forecast.compacts && unexplained > 2 * comparison.tolerance();
    is_telling.then_some(ForeseenMiss { cause, happened: true })
}
