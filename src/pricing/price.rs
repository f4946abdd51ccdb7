//! One model's prices and limits.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::usage::{Tokens, Usage};
use crate::money::Money;
use crate::time::{self, Millis};

/// Rates are US dollars per million tokens. The price files and the settings share this shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Price {
    /// Another model whose entry fills in what this one leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub input: Option<f64>,
    pub output: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_long: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_context: Option<LongContext>,
    /// A factor on all token rates, by service tier, and for `regional` processing.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub factors: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub off_peak: Option<OffPeak>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// Dollars per search.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_search: Option<f64>,
    /// Whether a call pays for one search, however many it runs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub search_per_call: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_cached: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output: Option<u64>,
    /// Whether the model takes OpenAI's explicit cache breakpoints.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub breakpoints: bool,
}

/// Factors on the whole call, once its prompt is larger than `above` tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongContext {
    pub above: u64,
    pub input: f64,
    pub output: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OffPeak {
    pub factor: f64,
    /// From and to, in minutes after Monday 00:00 UTC.
    pub minutes: Vec<(u32, u32)>,
}

/// An announced change of all token rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// A UTC date, as `2027-01-01`.
    pub from: String,
    pub factor: f64,
}

/// A call's cost by class.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Costs {
    pub input: Money,
    pub cache_read: Money,
    pub cache_write: Money,
    pub output: Money,
    pub fees: Money,
}

impl Costs {
    pub fn total(&self) -> Money {
        self.input + self.cache_read + self.cache_write + self.output + self.fees
    }
}

impl Price {
    /// This entry, completed from `base`. Cache rates follow the input rate in proportion.
    pub(super) fn over(self, base: &Price) -> Self {
        let ratio = match (self.input, base.input) {
            (Some(own), Some(base)) if base > 0.0 => own / base,
            _ => 1.0,
        };
        let scaled = |rate: Option<f64>| rate.map(|rate| (rate * ratio * 1e9).round() / 1e9);
        // A schedule belongs to the rates that it was published with.
        let same_rates = self.input.is_none();
        Self {
            same_as: None,
            provider: self.provider.or(base.provider.clone()),
            input: self.input.or(base.input),
            output: self.output.or(base.output),
            cache_read: self.cache_read.or(scaled(base.cache_read)),
            cache_write: self.cache_write.or(scaled(base.cache_write)),
            cache_write_long: self.cache_write_long.or(scaled(base.cache_write_long)),
            long_context: self.long_context.or(base.long_context),
            factors: base.factors.clone().into_iter().chain(self.factors).collect(),
            off_peak: self.off_peak.or(base.off_peak.clone().filter(|_| same_rates)),
            change: self.change.or(base.change.clone().filter(|_| same_rates)),
            web_search: self.web_search.or(base.web_search),
            search_per_call: self.search_per_call || base.search_per_call,
            min_cached: self.min_cached.or(base.min_cached),
            window: self.window.or(base.window),
            max_output: self.max_output.or(base.max_output),
            breakpoints: self.breakpoints || base.breakpoints,
        }
    }

    /// Why the entry cannot be used, if it cannot.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let rates =
            [self.input, self.output, self.cache_read, self.cache_write, self.cache_write_long];
        let mut numbers = rates
            .into_iter()
            .chain([self.web_search])
            .flatten()
            .chain(self.factors.values().copied());
        if self.input.is_none() || self.output.is_none() {
            Some("needs both `input` and `output`, or `same_as`")
        } else if !numbers.all(|number| (0.0..1e6).contains(&number)) {
            Some("has a rate out of range; give dollars per million tokens, 0 or more")
        } else if self.change.as_ref().is_some_and(|change| change.from.parse::<Date>().is_err()) {
            Some("needs a date such as \"2027-01-01\" in `change.from`")
        } else {
            None
        }
    }

    /// The factor that a call's service tier, region and time put on its token rates.
    pub fn factor(&self, usage: &Usage, at: Millis) -> f64 {
        let named = |name: &str| self.factors.get(name).copied();
        let tier = match usage.tier.as_deref() {
            Some("fast") => named("fast").or(named("priority")),
            Some(tier) => named(tier),
            None => None,
        };
        let mut factor =
            tier.unwrap_or(1.0) * named("regional").filter(|_| usage.regional).unwrap_or(1.0);
        let utc = || time::zoned(at, &TimeZone::UTC);
        if let Some(off_peak) = &self.off_peak {
            let day = utc().weekday().to_monday_zero_offset() as u32;
            let minute = day * 1440 + (at.rem_euclid(time::DAY) / time::MINUTE) as u32;
            if off_peak.minutes.iter().any(|&(from, to)| (from..to).contains(&minute)) {
                factor *= off_peak.factor;
            }
        }
        if let Some(change) = &self.change
            && change.from.parse().is_ok_and(|from: Date| utc().date() >= from)
        {
            factor *= change.factor;
        }
        factor
    }

    /// The cost of one model run.
    pub fn costs(&self, tokens: Tokens, factor: f64) -> Costs {
        let long = self.long_context.filter(|long| tokens.prompt() > long.above);
        let (prompt_factor, output_factor) =
            long.map_or((1.0, 1.0), |long| (long.input, long.output));
        let cost = |count: u64, rate: f64| Money::from_usd(count as f64 * rate * factor / 1e6);
        let prompt = |count: u64, rate: Option<f64>| {
            cost(count, rate.or(self.input).unwrap_or_default() * prompt_factor)
        };
        Costs {
            input: prompt(tokens.input, None),
            cache_read: prompt(tokens.cache_read, self.cache_read),
            cache_write: prompt(tokens.cache_write, self.cache_write)
                + prompt(tokens.cache_write_long, self.cache_write_long.or(self.cache_write)),
            output: cost(tokens.output, self.output.unwrap_or_default() * output_factor),
            fees: Money::ZERO,
        }
    }

    /// The cost at standard service.
    pub fn cost(&self, tokens: Tokens) -> Money {
        self.costs(tokens, 1.0).total()
    }
}
