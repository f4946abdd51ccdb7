//! Responses replies, whole or as stream events.

use super::Responses;
use crate::dialect::common::errors::Fault;
use crate::dialect::common::openai;
use crate::dialect::common::reply::{Output, Reply, update};
use crate::dialect::common::rewritten::raw_json;
use crate::dialect::wire_format::ReadReply;
use crate::json::Value;

impl ReadReply for Responses {
    fn read_event(&self, event: Value, reply: &mut Reply) {
        let kind = event.get("type").text();
        let delta = event.get("delta");
        match kind.strip_prefix("response.").unwrap_or(&kind) {
            "output_text.delta" | "refusal.delta" => reply.wrote(Output::Answer, delta),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                reply.wrote(Output::Thinking, delta)
            }
            "function_call_arguments.delta" | "custom_tool_call_input.delta" => {
                reply.wrote(Output::Arguments, delta)
            }
            "output_item.done" => count_item(event.get("item"), reply),
            "created" | "in_progress" => reply.name_model(event.get("response").get("model")),
            "error" => reply.failed = true,
            "completed" | "incomplete" | "failed" | "done" => {
                read_response(event.get("response"), reply);
                reply.close();
                reply.failed |= kind == "response.failed";
            }
            // A whole response is no event, and so has no such type.
            _ if !kind.contains('.') => read_response(event, reply),
            _ => {}
        }
    }

    fn error_body(&self, fault: Fault, message: &str) -> serde_json::Value {
        openai::error_body(fault, message)
    }
}

fn read_response(response: Value, reply: &mut Reply) {
    reply.name_answer(response.get("id"));
    reply.name_model(response.get("model"));
    reply.name_tier(response.get("service_tier"));
    // The ChatGPT backend leaves this list empty, having streamed its items.
    let output = response.get("output");
    if output.first().exists() {
        reply.usage.web_searches = 0;
        reply.usage.file_searches = 0;
    }
    let was_streamed = reply.has_output();
    for item in output.items() {
        count_item(item, reply);
        if !was_streamed {
            read_item_text(item, reply);
        }
    }
    openai::read_usage(response.get("usage"), reply);
    // Not every search is charged for.
    let charged_searches = response.get("tool_usage").get("web_search").get("num_requests");
    update(&mut reply.usage.web_searches, charged_searches);
    let mut withheld = response.get("input_transformations").items();
    reply.thinking_dropped |= withheld.any(|item| item.get("reason").is("prefix_mismatch"));
}

fn read_item_text(item: Value, reply: &mut Reply) {
    let class = if item.get("type").is("reasoning") { Output::Thinking } else { Output::Answer };
    for part in item.get("content").items() {
        reply.wrote(class, part.get("text"));
    }
    reply.wrote(Output::Arguments, item.get("arguments").or(item.get("input")));
}

fn count_item(item: Value, reply: &mut Reply) {
    match &*item.get("type").text() {
        "web_search_call" => {
            // Opening a page or finding text in it is not a search.
            let action = item.get("action").get("type");
            if !action.exists() || action.is("search") {
                reply.usage.web_searches += 1;
            }
        }
        "compaction" => reply.compaction = Some(raw_json(item)),
        "file_search_call" => reply.usage.file_searches += 1,
        kind => reply.calls_tool |= kind.ends_with("_call"),
    }
}
