//! Reads a Chat request.

use super::Chat;
use crate::dialect::common::items::{
    call, digest_of, kind_of_role, lifetime, parts, plain, result, thinking, tool,
};
use crate::dialect::wire_format::ReadRequest;
use crate::json::Value;
use crate::pricing::attachments::AttachmentRates;
use crate::transcript::{Item, Transcript};

/// A change in one of these loses the cached messages.
const SETTINGS: [&str; 5] =
    ["reasoning_effort", "response_format", "verbosity", "service_tier", "prompt_cache_key"];

impl ReadRequest for Chat {
    fn generates(&self, path: &str) -> bool {
        path.ends_with("/chat/completions")
    }

    fn counts_tokens(&self, _: &str) -> bool {
        false
    }

    fn read<'a>(&self, root: Value<'a>, _: &str) -> Transcript<'a> {
        let mut items = Vec::new();
        for node in root.get("tools").items() {
            items.push(tool(node, node.get("function").or(node.get("custom")).get("name")));
        }
        for message in root.get("messages").items() {
            add_message(message, &mut items);
        }
        Transcript {
            items,
            settings: digest_of(&SETTINGS.map(|key| root.get(key))),
            automatic_marker: lifetime(root.get("cache_control")),
            has_cache_key: root.get("prompt_cache_key").is_written(),
            ..Transcript::default()
        }
    }

    fn attachment_rates(&self) -> AttachmentRates {
        AttachmentRates::OPENAI
    }

    fn messages<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("messages")
    }

    fn output_limit<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("max_completion_tokens").or(root.get("max_tokens"))
    }
}

fn add_message<'a>(message: Value<'a>, items: &mut Vec<Item<'a>>) {
    let role = message.get("role");
    let content = message.get("content");
    if role.is("tool") || role.is("function") {
        let result = result(message, message, message.get("tool_call_id"), content);
        items.push(Item { name: message.get("name").text(), ..result });
        return;
    }
    let reasoning = message
        .get("reasoning_details")
        .or(message.get("reasoning_content"))
        .or(message.get("thinking_blocks"));
    if reasoning.exists() {
        items.push(thinking(message, reasoning, reasoning));
    }
    items.extend(parts(content).map(|part| plain(kind_of_role(role), message, part)));
    let older_form = Some(message.get("function_call")).filter(|call| call.exists());
    for node in message.get("tool_calls").items().chain(older_form) {
        let tool = node.get("function").or(node.get("custom")).or(node);
        let arguments = tool.get("arguments").or(tool.get("input"));
        items.push(call(message, node, node.get("id"), tool.get("name"), arguments));
    }
}
