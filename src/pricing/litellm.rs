//! Converts LiteLLM's `model_prices_and_context_window.json` to our price file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::file::PriceFile;
use super::price::{LongContext, OffPeak, Price};

pub const URL: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

/// Where two of these serve the same id, the earlier one's price is taken.
const PROVIDERS: [&str; 9] =
    ["anthropic", "openai", "gemini", "deepseek", "xai", "mistral", "moonshot", "zai", "groq"];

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

fn tidy(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}

fn price(entry: &Value, provider: &str) -> Option<Price> {
    if !["chat", "responses", "embedding"].contains(&entry["mode"].as_str()?) {
        return None;
    }
    let rate = |key: &str| entry[key].as_f64().map(|per_token| tidy(per_token * 1e6));
    let (input, output) = (rate("input_cost_per_token")?, rate("output_cost_per_token")?);
    let ratio =
        |key: &str, base: f64| rate(key).filter(|_| base > 0.0).map(|rate| tidy(rate / base));

    let long_context = [100, 128, 200, 256, 272].into_iter().find_map(|thousands| {
        let above = |class: &str, base| {
            ratio(&format!("{class}_cost_per_token_above_{thousands}k_tokens"), base)
        };
        let output = above("output", output).unwrap_or(1.0);
        Some(LongContext { above: thousands * 1000, input: above("input", input)?, output })
    });
    let special = &entry["provider_specific_entry"];
    let factors = [
        ("batch", ratio("input_cost_per_token_batches", input)),
        ("flex", ratio("input_cost_per_token_flex", input)),
        ("priority", ratio("input_cost_per_token_priority", input)),
        ("ultrafast", ratio("input_cost_per_token_ultrafast", input)),
        ("fast", special["fast"].as_f64()),
        (
            "regional",
            special["us"].as_f64().or(entry["regional_processing_uplift_multiplier_us"].as_f64()),
        ),
    ];
    let listed_search =
        entry["search_context_cost_per_query"]["search_context_size_medium"].as_f64();
    Some(Price {
        same_as: None,
        provider: Some(provider.to_owned()),
        input: Some(input),
        output: Some(output),
        cache_read: rate("cache_read_input_token_cost"),
        // The list writes 0 for "no fee on top of the input rate".
        cache_write: rate("cache_creation_input_token_cost").filter(|rate| *rate > 0.0),
        cache_write_long: rate("cache_creation_input_token_cost_above_1hr")
            .or(rate("cache_creation_input_token_cost_above_12hr")),
        long_context,
        factors: factors
            .into_iter()
            .filter_map(|(name, factor)| Some((name.to_owned(), factor?)))
            .collect(),
        off_peak: off_peak(&entry["off_peak_pricing"], input),
        change: None,
        // Both vendors charge $10 a thousand, which the list omits for some models.
        web_search: listed_search.or(["anthropic", "openai"].contains(&provider).then_some(0.01)),
        search_per_call: provider == "gemini" && entry["web_search_billing_unit"] != "per_query",
        min_cached: entry["prompt_cache_min_tokens"].as_u64(),
        window: entry["max_input_tokens"].as_u64(),
        max_output: entry["max_output_tokens"].as_u64(),
        breakpoints: provider == "openai" && entry["supports_prompt_cache_breakpoint"] == true,
    })
}

fn off_peak(entry: &Value, input: f64) -> Option<OffPeak> {
    let minute = |clock: &str| {
        let (hours, minutes) = clock.split_once(':')?;
        Some(u32::from(hours.parse::<u8>().ok()?) * 60 + u32::from(minutes.parse::<u8>().ok()?))
    };
    let mut minutes = Vec::new();
    for window in entry["windows"].as_array()? {
        let hours = &window["hours_utc"];
        for span in hours.as_array().map_or(std::slice::from_ref(hours), Vec::as_slice) {
            let (from, to) = span.as_str()?.split_once('-')?;
            let (from, to) = (minute(from)?, minute(to)?);
            for day in window["weekdays"].as_array()? {
                let midnight = (day.as_u64()?.clamp(1, 7) as u32 - 1) * 1440;
                minutes.push((midnight + from, midnight + if to <= from { to + 1440 } else { to }));
            }
        }
    }
    Some(OffPeak { factor: tidy(entry["input_cost_per_token"].as_f64()? * 1e6 / input), minutes })
}
