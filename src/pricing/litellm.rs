//! Converts LiteLLM's `model_prices_and_context_window.json` to our price file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::file::PriceFile;
use super::price::{LongContext, MINUTES_PER_DAY, OffPeak, Price, TOKENS_PER_RATE};

pub const URL: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

/// Where two of these serve the same id, the earlier one's price is taken.
const PROVIDERS: [&str; 9] =
    ["anthropic", "openai", "gemini", "deepseek", "xai", "mistral", "moonshot", "zai", "groq"];
/// The prompt sizes, in thousands of tokens, above which the list may give other rates.
const LONG_CONTEXT_THRESHOLDS: [u64; 5] = [100, 128, 200, 256, 272];
/// Anthropic and OpenAI charge $10 a thousand, which the list omits for some models.
const USUAL_SEARCH_USD: f64 = 0.01;

pub fn convert(list: &[u8], date: String) -> Result<PriceFile> {
    let list: Map<String, Value> =
        serde_json::from_slice(list).context("it is not a JSON object")?;
    let mut models = BTreeMap::new();
    for provider in PROVIDERS {
        for (key, entry) in list.iter().filter(|(_, entry)| entry["litellm_provider"] == provider) {
            let id = key.strip_prefix(&format!("{provider}/")).unwrap_or(key);
            if let Some(price) = price(entry, provider).filter(|price| price.fault().is_none()) {
                models.entry(id.to_owned()).or_insert(price);
            }
        }
    }
    ensure!(!models.is_empty(), "it holds no prices in LiteLLM's format");
    let source = "LiteLLM's model price list (MIT, Copyright (c) 2023 Berri AI)".to_owned();
    Ok(PriceFile { version: PriceFile::VERSION, source, date, models })
}

/// Rounds to six decimals, which drops the noise of floating point.
fn tidy(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}

/// The list's rates are per token.
fn rate(entry: &Value, key: &str) -> Option<f64> {
    entry[key].as_f64().map(|per_token| tidy(per_token * TOKENS_PER_RATE))
}

/// A rate as a factor on `base`.
fn ratio(entry: &Value, key: &str, base: f64) -> Option<f64> {
    if base > 0.0 { Some(tidy(rate(entry, key)? / base)) } else { None }
}

fn price(entry: &Value, provider: &str) -> Option<Price> {
    if !["chat", "responses", "embedding"].contains(&entry["mode"].as_str()?) {
        return None;
    }
    let input = rate(entry, "input_cost_per_token")?;
    let output = rate(entry, "output_cost_per_token")?;
    Some(Price {
        same_as: None,
        from: None,
        earlier: None,
        provider: Some(provider.to_owned()),
        input: Some(input),
        output: Some(output),
        cache_read: rate(entry, "cache_read_input_token_cost"),
        // The list writes 0 for "no fee on top of the input rate".
        cache_write: rate(entry, "cache_creation_input_token_cost").filter(|rate| *rate > 0.0),
        cache_write_long: rate(entry, "cache_creation_input_token_cost_above_1hr")
            .or(rate(entry, "cache_creation_input_token_cost_above_12hr")),
        long_context: long_context(entry, input, output),
        factors: factors(entry, input),
        off_peak: off_peak(&entry["off_peak_pricing"], input),
        change: None,
        replaced: None,
        web_search: web_search(entry, provider),
        search_per_call: provider == "gemini" && entry["web_search_billing_unit"] != "per_query",
        min_cached: entry["prompt_cache_min_tokens"].as_u64(),
        window: entry["max_input_tokens"].as_u64(),
        max_output: entry["max_output_tokens"].as_u64(),
        breakpoints: provider == "openai" && entry["supports_prompt_cache_breakpoint"] == true,
    })
}

fn long_context(entry: &Value, input: f64, output: f64) -> Option<LongContext> {
    LONG_CONTEXT_THRESHOLDS.into_iter().find_map(|thousands| {
        let key = |class: &str| format!("{class}_cost_per_token_above_{thousands}k_tokens");
        Some(LongContext {
            above: thousands * 1000,
            input: ratio(entry, &key("input"), input)?,
            output: ratio(entry, &key("output"), output).unwrap_or(1.0),
        })
    })
}

fn factors(entry: &Value, input: f64) -> BTreeMap<String, f64> {
    let specific = &entry["provider_specific_entry"];
    let uplift = entry["regional_processing_uplift_multiplier_us"].as_f64();
    let factors = [
        ("batch", ratio(entry, "input_cost_per_token_batches", input)),
        ("flex", ratio(entry, "input_cost_per_token_flex", input)),
        ("priority", ratio(entry, "input_cost_per_token_priority", input)),
        ("ultrafast", ratio(entry, "input_cost_per_token_ultrafast", input)),
        ("fast", specific["fast"].as_f64()),
        ("regional", specific["us"].as_f64().or(uplift)),
    ];
    factors.into_iter().filter_map(|(name, factor)| Some((name.to_owned(), factor?))).collect()
}

fn web_search(entry: &Value, provider: &str) -> Option<f64> {
    let listed = entry["search_context_cost_per_query"]["search_context_size_medium"].as_f64();
    let usual = matches!(provider, "anthropic" | "openai").then_some(USUAL_SEARCH_USD);
    listed.or(usual)
}

fn off_peak(pricing: &Value, input: f64) -> Option<OffPeak> {
    let mut minutes = Vec::new();
    for window in pricing["windows"].as_array()? {
        let hours = &window["hours_utc"];
        let spans = hours.as_array().map_or(std::slice::from_ref(hours), Vec::as_slice);
        for span in spans {
            let (from, to) = minutes_after_midnight(span.as_str()?)?;
            for weekday in window["weekdays"].as_array()? {
                let days_after_monday = weekday.as_u64()?.clamp(1, 7) as u32 - 1;
                let midnight = days_after_monday * MINUTES_PER_DAY;
                minutes.push((midnight + from, midnight + to));
            }
        }
    }
    let off_peak_input = pricing["input_cost_per_token"].as_f64()? * TOKENS_PER_RATE;
    Some(OffPeak { factor: tidy(off_peak_input / input), minutes })
}

/// The start and the end of a span such as `16:30-00:30`, which may end on the next day.
fn minutes_after_midnight(span: &str) -> Option<(u32, u32)> {
    let (from, to) = span.split_once('-')?;
    let from = minute_of_day(from)?;
    let mut to = minute_of_day(to)?;
    if to <= from {
        to += MINUTES_PER_DAY;
    }
    Some((from, to))
}

fn minute_of_day(clock: &str) -> Option<u32> {
    let (hours, minutes) = clock.split_once(':')?;
    let hours: u8 = hours.parse().ok()?;
    let minutes: u8 = minutes.parse().ok()?;
    Some(u32::from(hours) * 60 + u32::from(minutes))
}
