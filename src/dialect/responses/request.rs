//! Reads a Responses request.

use super::Responses;
use crate::dialect::common::items::{
    call, digest_of, kind_of_role, parts, plain, result, thinking, tool, tools_in_prompt,
};
use crate::dialect::wire_format::ReadRequest;
use crate::json::Value;
use crate::pricing::attachments::AttachmentRates;
use crate::transcript::{InCompaction, Item, Kind, Transcript};

/// A change in one of these loses the cached messages.
const SETTINGS: [&str; 4] = ["reasoning", "text", "service_tier", "prompt_cache_key"];

impl ReadRequest for Responses {
    fn generates(&self, path: &str) -> bool {
        path.ends_with("/responses") || path.ends_with("/responses/compact")
    }

    fn counts_tokens(&self, path: &str) -> bool {
        path.ends_with("/responses/input_tokens")
    }

    fn read<'a>(&self, root: Value<'a>, path: &str) -> Transcript<'a> {
        let input = root.get("input");
        let mut items = Vec::new();
        add_tools(root.get("tools"), Value::default(), &mut items);
        items.extend(bare_text(Kind::System, root.get("instructions")));
        items.extend(bare_text(Kind::Prompt, input));
        let mut agent_compacts = path.ends_with("/compact");
        for entry in input.items() {
            let entry_type = entry.get("type").text();
            agent_compacts |= entry_type == "compaction_trigger";
            add_entry(entry, &entry_type, &mut items);
        }
        let remote_history =
            root.get("previous_response_id").exists() || root.get("conversation").exists();
        let is_plain_call = !agent_compacts && !root.get("background").is_true();
        Transcript {
            items,
            settings: digest_of(&SETTINGS.map(|key| root.get(key))),
            remote_history,
            has_cache_key: root.get("prompt_cache_key").is_written(),
            agent_compacts,
            takes_compaction: input.is_array(),
            renewable: is_plain_call && !remote_history,
            ..Transcript::default()
        }
    }

    fn read_block<'a>(&self, side: Kind, entry: Value<'a>) -> Vec<Item<'a>> {
        let mut items = Vec::from_iter(bare_text(side, entry));
        if items.is_empty() {
            add_entry(entry, &entry.get("type").text(), &mut items);
        }
        items
    }

    fn attachment_rates(&self) -> AttachmentRates {
        AttachmentRates::OPENAI
    }

    fn messages<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("input")
    }

    fn output_limit<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("max_output_tokens")
    }
}

/// A string outside any message. It cannot become a list of parts, so it can take no marker.
fn bare_text(kind: Kind, text: Value) -> Option<Item> {
    let absent = Value::default();
    text.is_string().then(|| Item { marker_target: absent, ..plain(kind, absent, text) })
}

fn add_entry<'a>(entry: Value<'a>, entry_type: &str, items: &mut Vec<Item<'a>>) {
    let id = entry.get("call_id");
    let absent = Value::default();
    match entry_type {
        "" | "message" if entry.get("role").exists() => {
            let kind = kind_of_role(entry.get("role"));
            items.extend(parts(entry.get("content")).map(|part| plain(kind, entry, part)));
        }
        "additional_tools" => add_tools(entry.get("tools"), entry, items),
        "reasoning" => items.push(thinking(entry, entry, absent)),
        "function_call" | "custom_tool_call" => {
            let arguments = entry.get("arguments").or(entry.get("input"));
            items.push(call(entry, entry, id, entry.get("name"), arguments));
        }
        "shell_call" | "local_shell_call" => {
            let call = call(entry, entry, id, absent, entry.get("action"));
            items.push(Item { name: "shell".into(), ..call });
        }
        "function_call_output" | "custom_tool_call_output" => {
            items.push(result(entry, entry, id, entry.get("output")));
        }
        other if other.ends_with("_output") => {
            items.push(Item { must_keep: true, ..result(entry, entry, id, absent) });
        }
        other => {
            let by_model = other.ends_with("_call") || other == "program";
            let in_compaction = match other {
                "compaction" => InCompaction::Replaced,
                "configuration_update" => InCompaction::StaysAfter,
                _ if other.ends_with("_message") => InCompaction::StaysBefore,
                _ => InCompaction::Unknown,
            };
            let item = Item { message: entry, node: entry, ..Item::default() };
            items.push(Item { by_model, in_compaction, ..item });
        }
    }
}

/// A namespace counts as its tools, unless it is an MCP server's.
fn add_tools<'a>(tools: Value<'a>, message: Value<'a>, items: &mut Vec<Item<'a>>) {
    for node in tools_in_prompt(tools) {
        let name = node.get("name").or(node.get("type"));
        if node.get("tools").is_array() && !name.text().starts_with("mcp__") {
            add_tools(node.get("tools"), message, items);
        } else {
            items.push(Item { message, ..tool(node, name) });
        }
    }
}
