//! What OpenAI's two dialects, Chat and Responses, have in common.

use serde_json::json;

use super::errors::Fault;
use super::reply::Reply;
use super::rewritten::raw_json;
use crate::json::Value;
use crate::money::Money;
use crate::pricing::Tokens;
use crate::transcript::Item;

/// xAI reports its charge in these.
const TICKS_PER_USD: f64 = 1e10;
/// A higher charge for one call is a fault of the server's.
const MAX_CHARGE_USD: f64 = 1e6;

/// The kept items' own messages, and one more with the texts.
pub fn summary_messages(kept: &[&Item], texts: &[String]) -> String {
    let mut messages: Vec<Value> = kept.iter().map(|item| item.message).collect();
    messages.dedup_by_key(|message| message.span());
    let mut messages: Vec<String> = messages.into_iter().map(raw_json).collect();
    messages.push(json!({"role": "user", "content": texts.join("\n\n")}).to_string());
    messages.join(",")
}

pub fn error_body(fault: Fault, message: &str) -> serde_json::Value {
    let code = (fault == Fault::Budget).then_some("budget_exceeded");
    json!({"error": {"type": fault.error_type(), "code": code, "param": null, "message": message}})
}

pub fn read_usage(usage: Value, reply: &mut Reply) {
    let Some(prompt) = usage.get("prompt_tokens").or(usage.get("input_tokens")).count() else {
        return;
    };
    let count = |value: Value| value.count().unwrap_or_default();
    let details = usage.get("prompt_tokens_details").or(usage.get("input_tokens_details"));
    let output_details =
        usage.get("completion_tokens_details").or(usage.get("output_tokens_details"));
    let read_elsewhere = usage.get("prompt_cache_hit_tokens").or(usage.get("cached_tokens"));
    let cache_read = count(details.get("cached_tokens").or(read_elsewhere));
    let written =
        count(details.get("cache_write_tokens").or(usage.get("cache_creation_input_tokens")));
    let cache_write_long =
        count(details.get("cache_write_tokens_details").get("ttl_12h_tokens")).min(written);
    let completion = count(usage.get("completion_tokens").or(usage.get("output_tokens")));
    // Some servers count reasoning in the total only.
    let unlisted = count(usage.get("total_tokens")).saturating_sub(prompt + completion);
    let tokens = Tokens {
        input: prompt.saturating_sub(cache_read + written),
        cache_read,
        cache_write: written - cache_write_long,
        cache_write_long,
        output: completion + unlisted,
    };
    reply.count(tokens);
    reply.output_reported = true;
    if tokens.output > 0 {
        reply.usage.reasoning = count(output_details.get("reasoning_tokens")).max(unlisted);
    }
    let charged = charged_usd(usage).filter(|usd| (0.0..MAX_CHARGE_USD).contains(usd));
    // A charge of 0 among zeros is as unknown as they are, unless the call has failed.
    let is_all_zeros = tokens.total() == 0 && charged.is_none_or(|usd| usd == 0.0);
    if !is_all_zeros || reply.failed {
        reply.usage.charged = charged.map(Money::from_usd);
    }
}

/// What the server itself says that the call cost.
fn charged_usd(usage: Value) -> Option<f64> {
    let Some(cost) = usage.get("cost").number() else {
        return usage.get("cost_in_usd_ticks").number().map(|ticks| ticks / TICKS_PER_USD);
    };
    if !usage.get("is_byok").is_true() {
        return Some(cost);
    }
    // With the user's own provider key, OpenRouter's `cost` is its fee alone.
    let upstream = usage.get("cost_details").get("upstream_inference_cost").number();
    Some(cost + upstream.unwrap_or_default())
}
