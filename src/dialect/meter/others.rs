//! Replies of APIs whose requests Bursar does not edit: Bedrock's Converse, and Ollama's own.

use crate::dialect::common::reply::{Output, Reply};
use crate::json::Value;
use crate::pricing::Tokens;

/// Returns whether the reply is one of these.
pub fn read(json: Value, reply: &mut Reply) -> bool {
    read_converse_text(json, reply);
    let usage = json.get("usage");
    let is_converse = usage.get("inputTokens").count().is_some();
    let is_ollama = json.get("done").exists() || json.get("prompt_eval_count").exists();
    if is_converse {
        read_converse(usage, reply);
    } else if is_ollama {
        read_ollama(json, reply);
    }
    is_converse || is_ollama
}

fn read_converse_text(json: Value, reply: &mut Reply) {
    let whole = json.get("output").get("message").get("content").items();
    let piece = json.get("contentBlockIndex").exists().then(|| json.get("delta"));
    for block in whole.chain(piece) {
        reply.wrote(Output::Answer, block.get("text"));
        reply.wrote(Output::Arguments, block.get("toolUse").get("input"));
    }
}

fn read_converse(usage: Value, reply: &mut Reply) {
    let written = count(usage.get("cacheWriteInputTokens"));
    let long = usage.get("cacheDetails").items().find(|detail| detail.get("ttl").is("1h"));
    let cache_write_long = count(long.unwrap_or_default().get("inputTokens")).min(written);
    let tokens = Tokens {
        input: count(usage.get("inputTokens")),
        cache_read: count(usage.get("cacheReadInputTokens")),
        cache_write: written - cache_write_long,
        cache_write_long,
        output: count(usage.get("outputTokens")),
    };
    complete_with(tokens, reply);
}

fn read_ollama(json: Value, reply: &mut Reply) {
    reply.name_model(json.get("model"));
    reply.wrote(Output::Answer, json.get("message").get("content").or(json.get("response")));
    if let Some(input) = json.get("prompt_eval_count").count() {
        let output = count(json.get("eval_count"));
        complete_with(Tokens { input, output, ..Tokens::default() }, reply);
    }
}

fn count(value: Value) -> u64 {
    value.count().unwrap_or_default()
}

/// Both APIs report usage once, at the end.
fn complete_with(tokens: Tokens, reply: &mut Reply) {
    reply.count(tokens);
    reply.output_reported = true;
    reply.complete = true;
}
