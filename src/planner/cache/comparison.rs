//! A forecast beside the usage that the provider reported.

use super::forecast::Forecast;
use crate::pricing::Tokens;

/// A forecast holds if each class of tokens is within a tenth of the prompt, and this many more.
const TOLERANCE_TOKENS: u64 = 500;

/// What the provider reported.
#[derive(Clone, Copy, Default)]
pub struct Reported {
    pub tokens: Tokens,
    /// The prompt's size, where it is known. Server tools make a call bill several prompts.
    pub context: Option<u64>,
    /// The factor that the service tier puts on the rates.
    pub factor: f64,
    /// The call was served in the flex tier.
    pub is_flex: bool,
    pub calls_tool: bool,
    pub cleared_results: Option<u64>,
    pub thinking_dropped: bool,
    /// The part of the output that was thinking.
    pub thinking: u64,
}

impl Reported {
    /// The size of the prompt that was forecast, unless the provider added history of its own to it.
    pub(super) fn size_of(&self, forecast: &Forecast) -> Option<u64> {
        if forecast.remote_history { None } else { self.context }
    }
}

fn tolerance(expected: &Tokens) -> u64 {
    expected.prompt() / 10 + TOLERANCE_TOKENS
}

/// In the provider's tokens, without the output.
pub struct Comparison {
    /// The provider's tokens for each rough one.
    pub ratio: f64,
    pub expected: Tokens,
    pub actual: Tokens,
    /// The call billed exactly one prompt, so that the two can be compared.
    pub is_comparable: bool,
    /// Nothing contradicts the forecast.
    pub as_predicted: bool,
}

impl Comparison {
    /// `known_ratio` serves where this call does not tell its own.
    pub fn new(forecast: &Forecast, reported: &Reported, known_ratio: Option<f64>) -> Self {
        // Savings are scaled to what was reported, however odd, so that none can exceed what was billed for it.
        let ratio = match reported.size_of(forecast) {
            Some(size) => size as f64 / forecast.bill.prompt().max(1) as f64,
            None => known_ratio.unwrap_or(1.0),
        };
        let expected = forecast.bill.scaled(ratio);
        let actual = Tokens { output: 0, ..reported.tokens };
        let is_comparable = reported.context == Some(actual.prompt());
        let tolerance = tolerance(&expected);
        let is_close = actual.cache_read.abs_diff(expected.cache_read) <= tolerance
            && actual.written().abs_diff(expected.written()) <= tolerance;
        Self { ratio, expected, actual, is_comparable, as_predicted: is_close || !is_comparable }
    }

    pub fn tolerance(&self) -> u64 {
        tolerance(&self.expected)
    }

    pub fn provider_tokens(&self, rough: u64) -> u64 {
        (rough as f64 * self.ratio) as u64
    }
}
