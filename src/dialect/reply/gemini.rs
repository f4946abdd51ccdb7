//! Gemini replies: `generateContent` chunks, and the usage of Interactions.

use super::{Output, Reply, update};
use crate::json::Value;
use crate::pricing::Tokens;

pub fn read(json: Value, reply: &mut Reply) {
    let json = json.get("response").or(json.get("interaction")).or(json);
    reply.name_model(json.get("modelVersion").or(json.get("model")));
    for candidate in json.get("candidates").items() {
        for part in candidate.get("content").get("parts").items() {
            let class =
                if part.get("thought").is_true() { Output::Thinking } else { Output::Answer };
            reply.wrote(class, part.get("text"));
            reply.wrote(Output::Arguments, part.get("functionCall").get("args"));
            reply.calls_tool |= part.get("functionCall").exists();
        }
        let queries = candidate.get("groundingMetadata").get("webSearchQueries").items().count();
        reply.usage.web_searches = reply.usage.web_searches.max(queries as u64);
        reply.complete |= candidate.get("finishReason").exists();
    }
    reply.complete |= json.get("promptFeedback").get("blockReason").exists()
        || ["completed", "requires_action", "incomplete"]
            .iter()
            .any(|end| json.get("status").is(end));

    let usage = json.get("usageMetadata").or(json.get("usage"));
    let count =
        |name: &str, in_interactions: &str| usage.get(name).or(usage.get(in_interactions)).count();
    if let Some(prompt) = count("promptTokenCount", "total_input_tokens") {
        let cache_read =
            count("cachedContentTokenCount", "total_cached_tokens").unwrap_or_default();
        let tool_prompt =
            count("toolUsePromptTokenCount", "total_tool_use_tokens").unwrap_or_default();
        reply.usage.reasoning =
            count("thoughtsTokenCount", "total_thought_tokens").unwrap_or_default();
        let output = count("candidatesTokenCount", "total_output_tokens").unwrap_or_default()
            + reply.usage.reasoning;
        let input = (prompt + tool_prompt).saturating_sub(cache_read);
        reply.usage.tokens = Tokens { input, cache_read, output, ..Tokens::default() };
        reply.name_tier(
            usage.get("serviceTier").or(usage.get("trafficType")).or(json.get("service_tier")),
        );
        let searches = usage
            .get("grounding_tool_count")
            .items()
            .find(|tool| tool.get("type").is("google_search"));
        update(&mut reply.usage.web_searches, searches.unwrap_or_default().get("count"));
        reply.input_reported = true;
    }
    reply.output_reported = reply.input_reported && reply.complete;
}
