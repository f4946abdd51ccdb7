//! Replies of APIs whose requests Bursar does not edit: Bedrock's Converse, and Ollama's own.

use super::{Output, Reply};
use crate::json::Value;
use crate::pricing::Tokens;

/// Returns whether the reply is one of these.
pub fn read(json: Value, reply: &mut Reply) -> bool {
    let (usage, count) = (json.get("usage"), |value: Value| value.count().unwrap_or_default());
    let tokens = if let Some(input) = usage.get("inputTokens").count() {
        let is_long = |detail: &Value| detail.get("ttl").is("1h");
        let (written, long) = (
            count(usage.get("cacheWriteInputTokens")),
            usage.get("cacheDetails").items().find(is_long).unwrap_or_default(),
        );
        let cache_write_long = count(long.get("inputTokens")).min(written);
        Tokens {
            input,
            cache_read: count(usage.get("cacheReadInputTokens")),
            cache_write: written - cache_write_long,
            cache_write_long,
            output: count(usage.get("outputTokens")),
        }
    } else if json.get("done").exists() || json.get("prompt_eval_count").exists() {
        reply.name_model(json.get("model"));
        reply.wrote(Output::Answer, json.get("message").get("content").or(json.get("response")));
        let Some(input) = json.get("prompt_eval_count").count() else { return true };
        Tokens { input, output: count(json.get("eval_count")), ..Tokens::default() }
    } else {
        return false;
    };
    reply.usage.tokens = tokens;
    (reply.input_reported, reply.output_reported, reply.complete) = (true, true, true);
    true
}
