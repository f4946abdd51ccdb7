//! Anthropic replies, whole or as stream events.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::json;

use super::Anthropic;
use crate::dialect::common::errors::Fault;
use crate::dialect::common::reply::{Output, Reply, update};
use crate::dialect::wire_format::ReadReply;
use crate::json::{Document, Value};
use crate::pricing::{Iteration, Tokens, Usage, without_date};

impl ReadReply for Anthropic {
    fn read_event(&self, event: Value, reply: &mut Reply) {
        match &*event.get("type").text() {
            "message_start" => read_message(event.get("message"), reply),
            "content_block_start" => {
                reply.calls_tool |= event.get("content_block").get("type").is("tool_use")
            }
            "content_block_delta" => read_content(event.get("delta"), reply),
            "message_delta" => {
                read_message(event, reply);
                read_ending(event, event.get("delta"), reply);
            }
            "message_stop" => reply.close(),
            "error" => reply.failed = true,
            "content_block_stop" | "ping" => {}
            _ => {
                read_message(event, reply);
                read_ending(event, event, reply);
            }
        }
    }

    fn recognises(&self, event: Value) -> bool {
        let kind = event.get("type").text();
        kind.starts_with("message") || kind.starts_with("content_block")
    }

    fn error_body(&self, fault: Fault, message: &str) -> serde_json::Value {
        json!({"type": "error", "error": {"type": fault.error_type(), "message": message}})
    }
}

fn read_content(block: Value, reply: &mut Reply) {
    reply.wrote(Output::Thinking, block.get("thinking"));
    reply.wrote(Output::Answer, block.get("text"));
    reply.wrote(Output::Arguments, block.get("partial_json").or(block.get("input")));
    reply.calls_tool |= block.get("type").is("tool_use");
    if block.get("type").is("compaction") && block.get("content").is_string() {
        reply.compaction = Some(String::from_utf8_lossy(block.raw()).into_owned());
    }
}

fn read_message(message: Value, reply: &mut Reply) {
    reply.name_answer(message.get("id"));
    reply.name_model(message.get("model"));
    for block in message.get("content").items() {
        read_content(block, reply);
    }
    read_usage(message.get("usage"), reply);
    let applied = message.get("context_management").get("applied_edits");
    if applied.is_array() {
        reply.cleared_results =
            Some(applied.items().filter_map(|edit| edit.get("cleared_tool_uses").count()).sum());
    }
    // A mismatch that one account is allowed gives another a 400.
    let voided = |change: Value| change.get("reason").text().starts_with("prefix_");
    reply.thinking_dropped |= message.get("input_transformations").items().any(voided);
}

fn read_ending(message: Value, ending: Value, reply: &mut Reply) {
    reply.output_reported |= message.get("usage").get("output_tokens").exists();
    let wrote_nothing = !reply.has_output() && reply.usage.tokens.output == 0;
    reply.declined = ending.get("stop_reason").is("refusal") && wrote_nothing;
}

/// The usage of a whole answer by that model, as an agent has logged it.
pub fn logged_usage(usage: Value, model: &str) -> Usage {
    static QUOTED_COUNT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#":\s*"\s*(\d{1,10})\s*""#).expect("valid pattern"));
    let mut reply = Reply::default();
    reply.model = Some(model.to_owned());
    // A log that has been through other tools may hold counts as text.
    let has_quoted_counts =
        usage.members().any(|(name, value)| value.is_string() && name.raw().ends_with(b"tokens\""));
    let unquoted = has_quoted_counts.then(|| QUOTED_COUNT.replace_all(usage.raw(), b":$1"));
    let mended = unquoted.as_ref().and_then(|json| Document::parse(json).ok());
    let usage = mended.as_ref().map_or(usage, Document::root);
    read_usage_but_iterations(usage, &mut reply);
    // A lone iteration is the call itself, and may be from before the call's end.
    let runs = usage.get("iterations");
    if runs.items().count() > 1 || runs.first().get("model").exists() {
        read_iterations(runs, &mut reply);
    }
    reply.usage
}

fn read_usage(usage: Value, reply: &mut Reply) {
    read_usage_but_iterations(usage, reply);
    read_iterations(usage.get("iterations"), reply);
}

fn read_usage_but_iterations(usage: Value, reply: &mut Reply) {
    read_counts(usage, reply);
    update(&mut reply.usage.reasoning, usage.get("output_tokens_details").get("thinking_tokens"));
    update(&mut reply.usage.web_searches, usage.get("server_tool_use").get("web_search_requests"));
    reply.name_tier(usage.get("service_tier"));
    reply.name_tier(usage.get("speed"));
    reply.usage.regional |= usage.get("inference_geo").is("us");
}

/// An event gives some of the counts, and leaves the others as they were.
fn read_counts(usage: Value, reply: &mut Reply) {
    let mut given = Tokens::default();
    read_tokens(usage, &mut given);
    let gives_input = usage.get("input_tokens").exists();
    if given.prompt() > 0 {
        let mut updated = reply.usage.tokens;
        read_tokens(usage, &mut updated);
        reply.usage.tokens = Tokens { output: reply.usage.tokens.output, ..updated };
        reply.input_reported |= gives_input;
    } else {
        reply.gave_zero_prompt |= gives_input;
    }
    if usage.get("output_tokens").exists() {
        reply.count_output(given.output);
    }
}

/// The top-level counts leave out compaction, advisor and fallback runs.
fn read_iterations(runs: Value, reply: &mut Reply) {
    let mut iterations = Vec::new();
    let mut total = Tokens::default();
    for run in runs.items() {
        let mut tokens = Tokens::default();
        read_tokens(run, &mut tokens);
        if !run.get("type").is("advisor_message") && tokens.total() > 0 {
            total += tokens;
            reply.context_tokens = Some(tokens.prompt());
        }
        let is_other =
            |model: &String| reply.model.as_deref().map(without_date) != Some(without_date(model));
        iterations.push(Iteration { model: run.get("model").string().filter(is_other), tokens });
    }
    if total.total() > 0 {
        reply.count(total);
        reply.usage.iterations = iterations;
    } else if iterations.iter().any(|advice| advice.tokens.total() > 0) {
        iterations.push(Iteration { model: None, tokens: reply.usage.tokens });
        reply.usage.iterations = iterations;
    }
}

fn read_tokens(usage: Value, tokens: &mut Tokens) {
    update(&mut tokens.input, usage.get("input_tokens"));
    update(&mut tokens.cache_read, usage.get("cache_read_input_tokens"));
    update(&mut tokens.output, usage.get("output_tokens"));
    // A later event may give the total without its split by lifetime.
    let split = usage.get("cache_creation");
    let mut written = tokens.written();
    update(&mut tokens.cache_write, split.get("ephemeral_5m_input_tokens"));
    update(&mut tokens.cache_write_long, split.get("ephemeral_1h_input_tokens"));
    written = written.max(tokens.written());
    update(&mut written, usage.get("cache_creation_input_tokens"));
    tokens.cache_write_long = tokens.cache_write_long.min(written);
    tokens.cache_write = written - tokens.cache_write_long;
}
