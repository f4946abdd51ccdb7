//! OpenAI Chat Completions, and the many servers that copy it.

use super::{call, digest_of, kind_of_role, lifetime, parts, plain, result, thinking, tool};
use crate::json::Value;
use crate::transcript::{Item, Transcript};

pub fn read(root: Value) -> Transcript {
    let tools = root.get("tools").items();
    let mut items: Vec<_> = tools
        .map(|node| tool(node, node.get("function").or(node.get("custom")).get("name")))
        .collect();
    for message in root.get("messages").items() {
        let (role, content) = (message.get("role"), message.get("content"));
        if role.is("tool") || role.is("function") {
            let result = result(message, message, message.get("tool_call_id"), content);
            items.push(Item { name: message.get("name").text(), ..result });
            continue;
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
            items.push(call(
                message,
                node,
                node.get("id"),
                tool.get("name"),
                tool.get("arguments").or(tool.get("input")),
            ));
        }
    }
    let keys =
        ["reasoning_effort", "response_format", "verbosity", "service_tier", "prompt_cache_key"];
    Transcript {
        items,
        settings: digest_of(&keys.map(|key| root.get(key))),
        automatic_marker: lifetime(root.get("cache_control")),
        has_cache_key: root.get("prompt_cache_key").is_written(),
        ..Transcript::default()
    }
}
