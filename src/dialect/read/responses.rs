//! OpenAI Responses.

use super::{call, digest_of, kind_of_role, parts, plain, result, thinking, tool};
use crate::json::Value;
use crate::transcript::{Item, Kind, Transcript};

pub fn read<'a>(root: Value<'a>, path: &str) -> Transcript<'a> {
    let mut items = Vec::new();
    let none = Value::default();
    add_tools(root.get("tools"), none, &mut items);
    // Neither of these two can become a list of parts, so neither can take a marker.
    for (kind, text) in
        [(Kind::System, root.get("instructions")), (Kind::Prompt, root.get("input"))]
    {
        if text.is_string() {
            items.push(Item { marker_target: none, ..plain(kind, none, text) });
        }
    }
    let mut agent_compacts = path.ends_with("/compact");
    for entry in root.get("input").items() {
        let id = entry.get("call_id");
        match &*entry.get("type").text() {
            "" | "message" if entry.get("role").exists() => {
                let kind = kind_of_role(entry.get("role"));
                items.extend(parts(entry.get("content")).map(|part| plain(kind, entry, part)));
            }
            "additional_tools" => add_tools(entry.get("tools"), entry, &mut items),
            "reasoning" => items.push(thinking(entry, entry, none)),
            "function_call" | "custom_tool_call" => {
                let arguments = entry.get("arguments").or(entry.get("input"));
                items.push(call(entry, entry, id, entry.get("name"), arguments));
            }
            "shell_call" | "local_shell_call" => {
                items.push(Item {
                    name: "shell".into(),
                    ..call(entry, entry, id, none, entry.get("action"))
                });
            }
            "function_call_output" | "custom_tool_call_output" => {
                items.push(result(entry, entry, id, entry.get("output")))
            }
            other if other.ends_with("_output") => {
                items.push(Item { must_keep: true, ..result(entry, entry, id, none) });
            }
            other => {
                agent_compacts |= other == "compaction_trigger";
                let by_model = other.ends_with("_call") || other == "program";
                items.push(Item { by_model, message: entry, node: entry, ..Item::default() });
            }
        }
    }
    let keys = ["reasoning", "text", "service_tier", "prompt_cache_key"];
    let remote_history =
        root.get("previous_response_id").exists() || root.get("conversation").exists();
    Transcript {
        items,
        settings: digest_of(&keys.map(|key| root.get(key))),
        remote_history,
        has_cache_key: root.get("prompt_cache_key").is_written(),
        agent_compacts,
        renewable: !remote_history && !agent_compacts && !root.get("background").is_true(),
        ..Transcript::default()
    }
}

fn add_tools<'a>(tools: Value<'a>, message: Value<'a>, items: &mut Vec<Item<'a>>) {
    for node in tools.items().filter(|tool| !tool.get("defer_loading").is_true()) {
        let name = node.get("name").or(node.get("type"));
        if node.get("tools").is_array() && !name.text().starts_with("mcp__") {
            add_tools(node.get("tools"), message, items);
        } else {
            items.push(Item { message, ..tool(node, name) });
        }
    }
}
