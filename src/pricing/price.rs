//! One model's prices and limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::usage::{Tokens, Usage};
use crate::money::{Money, apportion};
use crate::time::{self, Millis};

/// What the clouds' regional endpoints charge for a model whose entry names no such factor.
const USUAL_REGIONAL: f64 = 1.1;

pub(super) const TOKENS_PER_RATE: f64 = 1e6;
pub(super) const MINUTES_PER_DAY: u32 = 24 * 60;
/// Rates, fees and factors must stay below this.
const RATE_LIMIT: f64 = 1e6;

/// Rates are US dollars per million tokens. The price files and the settings share this shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Price {
    /// Another model whose entry fills in what this one leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<String>,
    /// The UTC date from which it holds, as `2027-01-01`, and the price before that if there was one.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "some_date")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Arc<Price>>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Replaced>,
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

impl OffPeak {
    fn applies(&self, at: Millis) -> bool {
        let days_after_monday = time::zoned(at, &TimeZone::UTC).weekday().to_monday_zero_offset();
        let minute_of_day = at.rem_euclid(time::DAY) / time::MINUTE;
        let minute = days_after_monday as u32 * MINUTES_PER_DAY + minute_of_day as u32;
        // A span that begins on Sunday may run into Monday.
        let minutes = [minute, minute + 7 * MINUTES_PER_DAY];
        self.minutes.iter().any(|&(from, to)| minutes.iter().any(|at| (from..to).contains(at)))
    }
}

/// An announced change of all token rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// A UTC date, as `2027-01-01`.
    #[serde(deserialize_with = "date")]
    pub from: String,
    pub factor: f64,
    /// The service tier that it is for, if not for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<String>,
}

/// From a UTC date on, another model answers to this name, and is billed at its own rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replaced {
    #[serde(deserialize_with = "date")]
    pub from: String,
    pub by: String,
}

/// TOML has dates both with quotes and without.
fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(date) => date.to_string(),
        _ => String::new(),
    };
    let date: Date =
        text.parse().map_err(|_| D::Error::custom("give a date such as 2027-01-01"))?;
    Ok(date.to_string())
}

fn some_date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    date(deserializer).map(Some)
}

/// Whether `at` is on that UTC date or later.
pub(super) fn has_come(date: &str, at: Millis) -> bool {
    date.parse().is_ok_and(|date: Date| time::zoned(at, &TimeZone::UTC).date() >= date)
}

/// Rounded, to drop the noise of floating point.
fn rate_times(rate: Option<f64>, factor: f64) -> Option<f64> {
    rate.map(|rate| (rate * factor * 1e9).round() / 1e9)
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

    /// Costs in the same proportions that add up to `total` exactly.
    pub(super) fn scaled_to(mut self, total: Money) -> Self {
        // The output comes last, so that it takes everything when all are zero.
        let classes = [
            &mut self.fees,
            &mut self.input,
            &mut self.cache_read,
            &mut self.cache_write,
            &mut self.output,
        ];
        let weights = classes.each_ref().map(|cost| cost.0 as u64);
        for (cost, share) in classes.into_iter().zip(apportion(total.0, &weights)) {
            *cost = Money(share);
        }
        self
    }
}

impl Price {
    /// Takes what this entry leaves out from `base`. Cache rates follow the input rate in proportion.
    pub(super) fn completed_from(mut self, base: &Price) -> Self {
        let ratio = match (self.input, base.input) {
            (Some(own), Some(base)) if base > 0.0 => own / base,
            _ => 1.0,
        };
        let scaled = |rate: Option<f64>| rate_times(rate, ratio);
        if self.input.is_none() && self.from.is_none() {
            let completed = |earlier: &Arc<Price>| Arc::new(self.clone().completed_from(earlier));
            self.earlier = base.earlier.as_ref().map(completed);
            self.from.clone_from(&base.from);
        }
        // A schedule belongs to the rates that it was published with.
        if self.input.is_none() {
            self.off_peak = self.off_peak.or(base.off_peak.clone());
            self.change = self.change.or(base.change.clone());
            self.replaced = self.replaced.or(base.replaced.clone());
        }
        Self {
            same_as: None,
            from: self.from,
            earlier: self.earlier,
            provider: self.provider.or(base.provider.clone()),
            input: self.input.or(base.input),
            output: self.output.or(base.output),
            cache_read: self.cache_read.or(scaled(base.cache_read)),
            cache_write: self.cache_write.or(scaled(base.cache_write)),
            cache_write_long: self.cache_write_long.or(scaled(base.cache_write_long)),
            long_context: self.long_context.or(base.long_context),
            factors: base.factors.clone().into_iter().chain(self.factors).collect(),
            off_peak: self.off_peak,
            change: self.change,
            replaced: self.replaced,
            web_search: self.web_search.or(base.web_search),
            search_per_call: self.search_per_call || base.search_per_call,
            min_cached: self.min_cached.or(base.min_cached),
            window: self.window.or(base.window),
            max_output: self.max_output.or(base.max_output),
            breakpoints: self.breakpoints || base.breakpoints,
        }
    }

    /// This entry or an earlier one. `None` before the first began.
    pub(super) fn in_force(self: &Arc<Self>, at: Millis) -> Option<&Arc<Self>> {
        std::iter::successors(Some(self), |price| price.earlier.as_ref())
            .find(|price| price.from.as_ref().is_none_or(|date| has_come(date, at)))
    }

    /// With a factor on all token rates, at all times.
    pub(super) fn times(self: &Arc<Self>, factor: f64) -> Arc<Self> {
        if factor == 1.0 {
            return self.clone();
        }
        Arc::new(Self {
            input: rate_times(self.input, factor),
            output: rate_times(self.output, factor),
            cache_read: rate_times(self.cache_read, factor),
            cache_write: rate_times(self.cache_write, factor),
            cache_write_long: rate_times(self.cache_write_long, factor),
            earlier: self.earlier.as_ref().map(|earlier| earlier.times(factor)),
            ..Self::clone(self)
        })
    }

    fn rates(&self) -> [Option<f64>; 5] {
        [self.input, self.output, self.cache_read, self.cache_write, self.cache_write_long]
    }

    pub(super) fn has_rates_of(&self, other: &Self) -> bool {
        let has_same_tiers =
            self.factors == other.factors && self.long_context == other.long_context;
        self.rates() == other.rates() && has_same_tiers
    }

    /// Why the entry cannot be used, if it cannot.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let mut numbers = self
            .rates()
            .into_iter()
            .chain([self.web_search])
            .flatten()
            .chain(self.factors.values().copied());
        if self.input.is_none() || self.output.is_none() {
            Some("needs both `input` and `output`, or `same_as`")
        } else if !numbers.all(|number| (0.0..RATE_LIMIT).contains(&number)) {
            Some("has a rate out of range; give dollars per million tokens, 0 or more")
        } else {
            self.earlier.as_ref()?.fault()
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
        let region = if usage.regional { named("regional").unwrap_or(USUAL_REGIONAL) } else { 1.0 };
        let mut factor = tier.unwrap_or(1.0) * region;
        if let Some(off_peak) = &self.off_peak
            && off_peak.applies(at)
        {
            factor *= off_peak.factor;
        }
        if let Some(change) = &self.change
            && (change.tier.is_none() || change.tier == usage.tier)
            && has_come(&change.from, at)
        {
            factor *= change.factor;
        }
        factor
    }

    /// `None` if the model has no flex tier.
    pub fn flex_factor(&self) -> Option<f64> {
        self.factors.get("flex").copied().filter(|factor| *factor > 0.0 && *factor < 1.0)
    }

    /// The cost of one model run.
    pub fn costs(&self, tokens: Tokens, factor: f64) -> Costs {
        let long = self.long_context.filter(|long| tokens.prompt() > long.above);
        let prompt_factor = long.map_or(1.0, |long| long.input);
        let output_factor = long.map_or(1.0, |long| long.output);
        let cost =
            |count: u64, rate: f64| Money::from_usd(count as f64 * rate * factor / TOKENS_PER_RATE);
        let prompt_cost = |count: u64, rate: Option<f64>| {
            cost(count, rate.or(self.input).unwrap_or_default() * prompt_factor)
        };
        let long_write_rate = self.cache_write_long.or(self.cache_write);
        Costs {
            input: prompt_cost(tokens.input, self.input),
            cache_read: prompt_cost(tokens.cache_read, self.cache_read),
            cache_write: prompt_cost(tokens.cache_write, self.cache_write)
                + prompt_cost(tokens.cache_write_long, long_write_rate),
            output: cost(tokens.output, self.output.unwrap_or_default() * output_factor),
            fees: Money::ZERO,
        }
    }

    /// The cost at standard service.
    pub fn cost(&self, tokens: Tokens) -> Money {
        self.costs(tokens, 1.0).total()
    }
}
