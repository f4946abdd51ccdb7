//! Compares an answered call with its forecast: what was saved, what missed, what misbehaved.

use serde::{Deserialize, Serialize};

use super::{Cause, Decision, Forecast, Lever, Memory, Miss, ModelRules};
use crate::money::{Money, apportion};
use crate::pricing::Tokens;
use crate::time::Millis;

/// Estimated savings by lever, in the order of [`Lever::SAVING`]. Any may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Savings(pub [Money; 9]);

impl Savings {
    pub fn add(&mut self, lever: Lever, amount: Money) {
        self.0[lever as usize] += amount;
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, amount)| *sum += amount);
    }

    pub fn of(&self, lever: Lever) -> Money {
        self.0[lever as usize]
    }

    pub fn net(&self) -> Money {
        self.0.iter().copied().sum()
    }

    /// The saving on the same requests, before look-backs are charged.
    pub fn on_the_bill(&self) -> Money {
        self.net() - self.of(Lever::LookBacks)
    }

    /// Splits an amount between two levers by the tokens that each removed.
    fn share(&mut self, amount: Money, levers: [Lever; 2], removed: &[u64]) {
        for (lever, share) in levers.into_iter().zip(apportion(amount.0, removed)) {
            self.add(lever, Money(share));
        }
    }
}

/// What the provider reported.
#[derive(Clone, Copy, Default)]
pub struct Observed {
    pub tokens: Tokens,
    /// The prompt's size, where it is known. Server tools make a call bill several prompts.
    pub context: Option<u64>,
    /// The factor that the service tier puts on the rates.
    pub factor: f64,
    pub calls_tool: bool,
    pub cleared_results: Option<u64>,
    pub thinking_dropped: bool,
}

#[derive(Default)]
pub struct Settlement {
    pub savings: Savings,
    pub miss: Option<Miss>,
    /// A lever that did not do what was predicted, and should be turned off.
    pub fault: Option<Decision>,
    /// The wait before this call, and whether a tool call preceded it.
    pub wait: Option<(Millis, bool)>,
}

pub fn settle(
    memory: &mut Memory,
    forecast: Forecast,
    seen: &Observed,
    terms: &ModelRules,
) -> Settlement {
    let rough = forecast.bill.prompt().max(1) as f64;
    if let Some(context) = seen.context.filter(|_| !forecast.remote_history) {
        // What a request adds is like what we remove, and its ratio may differ from the whole prompt's.
        if let Some((previous, ratio)) = memory
            .previous
            .as_ref()
            .zip(memory.ratio)
            .filter(|_| !forecast.compacts && !forecast.replaced_end)
        {
            memory.growth.0 += context as f64 - previous.prompt as f64;
            memory.growth.1 += rough - previous.prompt as f64 / ratio;
        }
        memory.ratio = Some((context as f64 / rough).clamp(0.25, 4.0));
    }
    // Savings are scaled to what was reported, however odd, so that none can exceed what was billed for it.
    let reported =
        seen.context.filter(|_| !forecast.remote_history).map(|context| context as f64 / rough);
    let ratio = reported.or(memory.ratio).unwrap_or(1.0);
    let actual = Tokens { output: 0, ..seen.tokens };
    let expected = forecast.bill.scaled(ratio);
    let tolerance = expected.prompt() / 10 + 500;
    let comparable = seen.context.is_some_and(|context| context == actual.prompt());
    let as_predicted = !comparable
        || actual.cache_read.abs_diff(expected.cache_read) <= tolerance
            && actual.written().abs_diff(expected.written()) <= tolerance;

    memory.touched |= forecast.touches;
    let fault = fault(memory, &forecast, seen, &expected).filter(|_| comparable);
    let mut account = Settlement {
        miss: miss(memory, &forecast, seen, terms)
            .filter(|_| seen.context.is_some() && !forecast.remote_history),
        wait: memory
            .previous
            .as_ref()
            .map(|previous| (forecast.request.at - previous.at, previous.called_tool)),
        ..Settlement::default()
    };
    if memory.touched && terms.priced {
        let cost = |tokens: Tokens| {
            terms.price.costs(Tokens { output: seen.tokens.output, ..tokens }, seen.factor).total()
        };
        // Where the forecast held, its own figure stands in for the bill, so that rounding in our
        // token counts cancels out. Where it failed, the real bill counts in full.
        let ours = fault.is_some() || forecast.compacts;
        let sent = cost(if as_predicted { expected } else { actual });
        let [untouched, trimmed, compacted] = forecast.shadow_bills.map(|bill| {
            let bill = discount_removed(bill.scaled(ratio), &expected, memory);
            cost(if as_predicted { bill } else { reconcile(bill, &expected, &actual, ours) })
        });
        let [read, written] = forecast.attached.map(|tokens| (tokens as f64 * ratio) as u64);
        let code = cost(Tokens { cache_read: read, cache_write: written, ..Tokens::default() })
            - cost(Tokens::default());
        let code = if forecast.removed[..2] == [0, 0] && forecast.attached != [0, 0] {
            trimmed - untouched
        } else {
            code
        };
        account.savings.add(Lever::Retrieval, -code);
        account.savings.share(
            untouched - trimmed + code,
            [Lever::Repeats, Lever::Trimming],
            &[forecast.removed[1], forecast.removed[0]],
        );
        account.savings.share(
            trimmed - compacted,
            [Lever::Summaries, Lever::Clearing],
            &[forecast.removed[3], forecast.removed[2]],
        );
        let answerable = fault
            .as_ref()
            .map(|fault| fault.lever)
            .or((ours && !as_predicted).then_some(Lever::Clearing));
        // A cache that did better than expected is to our credit only if we had a hand in it.
        let is_luck = !as_predicted && forecast.relies_on.is_none();
        let rest = if is_luck { (compacted - sent).min(Money::ZERO) } else { compacted - sent };
        account.savings.add(answerable.unwrap_or(forecast.marker_lever), rest);
        if forecast.looks_back {
            // Without Bursar this step would not have been needed.
            account.savings.add(Lever::LookBacks, -untouched);
        }
    }
    account.fault = fault;

    let scale = |tokens: u64| (tokens as f64 * ratio) as u64;
    let mut request = forecast.request;
    request.prompt = seen.context.unwrap_or(scale(request.prompt));
    (request.insured, request.clearable) = (scale(request.insured), scale(request.clearable));
    request.cached = (actual.cache_read + actual.written()).min(request.prompt);
    (request.called_tool, request.as_predicted) = (seen.calls_tool, as_predicted && comparable);
    memory.previous = Some(request);
    memory.calls += 1;
    memory.look_backs += u32::from(forecast.looks_back);
    memory.replaced_ends = if forecast.replaced_end { memory.replaced_ends + 1 } else { 0 };
    (memory.cache, memory.shadows, memory.cache_key) =
        (forecast.cache, forecast.shadows, forecast.cache_key);
    account
}

/// Counts the text that a bill has beyond `sent` at the ratio of the conversation's growth, if that is
/// the lower one.
fn discount_removed(bill: Tokens, sent: &Tokens, memory: &Memory) -> Tokens {
    let ((real, rough), ratio) = (memory.growth, memory.ratio.unwrap_or(1.0));
    let discount = if rough > 1000.0 { (1.0 - real / rough / ratio).clamp(0.0, 0.75) } else { 0.0 };
    let beyond = Tokens {
        input: bill.input.saturating_sub(sent.input),
        cache_read: bill.cache_read.saturating_sub(sent.cache_read),
        cache_write: bill.cache_write.saturating_sub(sent.cache_write),
        cache_write_long: bill.cache_write_long.saturating_sub(sent.cache_write_long),
        output: 0,
    };
    let removed = bill.prompt().saturating_sub(sent.prompt());
    let less = beyond.scaled(discount * removed as f64 / beyond.prompt().max(1) as f64);
    Tokens {
        input: bill.input - less.input,
        cache_read: bill.cache_read - less.cache_read,
        cache_write: bill.cache_write - less.cache_write,
        cache_write_long: bill.cache_write_long - less.cache_write_long,
        output: 0,
    }
}

/// Corrects a bill that never happened by how the cache really behaved. If the surprise may be
/// our doing, a direct call is taken to have been spared it.
fn reconcile(mut bill: Tokens, expected: &Tokens, actual: &Tokens, ours: bool) -> Tokens {
    let cached = bill.cache_read + bill.written();
    let read = match actual.cache_read < expected.cache_read {
        true if ours => bill.cache_read,
        true => bill.cache_read.min(actual.cache_read),
        false if cached == 0 && expected.written() > 0 => 0,
        false => {
            let read_share = actual.cache_read as f64 / actual.prompt().max(1) as f64;
            bill.cache_read.max((bill.prompt() as f64 * read_share) as u64)
        }
    };
    let unread = bill.prompt() - read;
    let long = bill.cache_write_long > 0;
    let written = if actual.written() == 0 { 0 } else { cached.saturating_sub(read) };
    (bill.cache_write, bill.cache_write_long) = if long { (0, written) } else { (written, 0) };
    Tokens { cache_read: read, input: unread - written, ..bill }
}

fn fault(
    memory: &Memory,
    forecast: &Forecast,
    seen: &Observed,
    expected: &Tokens,
) -> Option<Decision> {
    let (read, predicted) = (seen.tokens.cache_read, expected.cache_read);
    let trusted = memory.previous.as_ref().is_some_and(|previous| previous.as_predicted);
    let (lever, reason) = if seen.thinking_dropped && forecast.compacts {
        (
            if forecast.removed[3] > 0 { Lever::Summaries } else { Lever::Clearing },
            "the provider dropped thinking after it".to_owned(),
        )
    } else if forecast.provider_clears && seen.cleared_results == Some(0) {
        (Lever::Clearing, "the provider cleared nothing when asked to".to_owned())
    } else if trusted && predicted >= 4000 && read < predicted / 2 {
        // One miss may be an eviction. Markers are too plainly right to give up for that.
        let lever = forecast.relies_on.filter(|lever| *lever != Lever::Markers);
        let lengthened = (expected.cache_write_long > 0
            && forecast.marker_lever == Lever::Lifetimes)
            .then_some(Lever::Lifetimes);
        (
            lengthened.or(lever)?,
            format!("{predicted} tokens should have been read from the cache, and {read} were"),
        )
    } else {
        return None;
    };
    Some(Decision { lever, reason })
}

fn miss(memory: &Memory, forecast: &Forecast, seen: &Observed, terms: &ModelRules) -> Option<Miss> {
    let (before, cause) = match &memory.previous {
        Some(previous) => (previous.prompt, forecast.cause),
        None => (memory.succeeds?, Cause::AgentCompacted),
    };
    let (reusable, actual) = (before.min(seen.context?), seen.tokens);
    let tokens = reusable.saturating_sub(actual.cache_read);
    if tokens < terms.cache.min_tokens.max(1024) || tokens < reusable / 20 {
        return None;
    }
    let cost = |tokens: Tokens| terms.price.costs(tokens, seen.factor);
    let paid = cost(actual);
    let unread = (actual.input + actual.written()).max(1) as f64;
    let as_read = cost(Tokens { cache_read: actual.prompt(), ..Tokens::default() }).cache_read;
    let extra = (paid.input + paid.cache_write).times(tokens as f64 / unread)
        - as_read.times(tokens as f64 / actual.prompt().max(1) as f64);
    Some(Miss { cause, tokens, cost: terms.priced.then_some(extra) })
}
