//! Gemini replies: `generateContent` chunks, and the usage of Interactions.

use serde_json::json;

use super::Gemini;
use crate::dialect::common::errors::Fault;
use crate::dialect::common::reply::{Output, Reply, update};
use crate::dialect::wire_format::ReadReply;
use crate::json::Value;
use crate::pricing::Tokens;

/// The statuses with which an interaction ends.
const FINAL_STATUSES: [&str; 3] = ["completed", "requires_action", "incomplete"];

impl ReadReply for Gemini {
    fn read_event(&self, event: Value, reply: &mut Reply) {
        let response = event.get("response").or(event.get("interaction")).or(event);
        reply.name_model(response.get("modelVersion").or(response.get("model")));
        for candidate in response.get("candidates").items() {
            read_candidate(candidate, reply);
        }
        reply.complete |= response.get("promptFeedback").get("blockReason").exists();
        reply.complete |= FINAL_STATUSES.iter().any(|status| response.get("status").is(status));
        read_usage(response, reply);
        let has_usage = reply.input_reported || reply.gave_zero_prompt;
        reply.output_reported = has_usage && reply.complete;
    }

    fn recognises(&self, event: Value) -> bool {
        let interaction_usage = event.get("usage").get("total_input_tokens");
        event.get("usageMetadata").or(event.get("interaction")).or(interaction_usage).exists()
    }

    fn error_body(&self, fault: Fault, message: &str) -> serde_json::Value {
        let status = fault.google_status();
        json!({"error": {"code": fault.status(), "status": status, "message": message}})
    }
}

fn read_candidate(candidate: Value, reply: &mut Reply) {
    for part in candidate.get("content").get("parts").items() {
        let class = if part.get("thought").is_true() { Output::Thinking } else { Output::Answer };
        reply.wrote(class, part.get("text"));
        reply.wrote(Output::Arguments, part.get("functionCall").get("args"));
        reply.calls_tool |= part.get("functionCall").exists();
    }
    let queries = candidate.get("groundingMetadata").get("webSearchQueries").items().count();
    reply.usage.web_searches = reply.usage.web_searches.max(queries as u64);
    reply.complete |= candidate.get("finishReason").exists();
}

fn read_usage(response: Value, reply: &mut Reply) {
    let usage = response.get("usageMetadata").or(response.get("usage"));
    let count =
        |name: &str, in_interactions: &str| usage.get(name).or(usage.get(in_interactions)).count();
    let Some(prompt) = count("promptTokenCount", "total_input_tokens") else { return };
    let cache_read = count("cachedContentTokenCount", "total_cached_tokens").unwrap_or_default();
    let tool_prompt = count("toolUsePromptTokenCount", "total_tool_use_tokens").unwrap_or_default();
    let reasoning = count("thoughtsTokenCount", "total_thought_tokens").unwrap_or_default();
    let answer = count("candidatesTokenCount", "total_output_tokens").unwrap_or_default();
    reply.usage.reasoning = reply.usage.reasoning.max(reasoning);
    reply.count(Tokens {
        input: (prompt + tool_prompt).saturating_sub(cache_read),
        cache_read,
        output: answer + reasoning,
        ..Tokens::default()
    });
    let tier = usage.get("serviceTier").or(usage.get("trafficType"));
    reply.name_tier(tier.or(response.get("service_tier")));
    let mut tools = usage.get("grounding_tool_count").items();
    if let Some(search) = tools.find(|tool| tool.get("type").is("google_search")) {
        update(&mut reply.usage.web_searches, search.get("count"));
    }
}
