//! Reads a Messages request.

use super::Anthropic;
use crate::dialect::common::items::{
    call, digest_of, is_by_program, kind_of_role, lifetime, parts, plain, result, thinking, tool,
    tools_in_prompt,
};
use crate::dialect::wire_format::ReadRequest;
use crate::json::Value;
use crate::transcript::{Item, Kind, Transcript};

impl ReadRequest for Anthropic {
    fn generates(&self, path: &str) -> bool {
        // OpenAI's Assistants API has `/threads/ID/messages`.
        let is_messages = path.ends_with("/messages") && !path.contains("/threads/");
        let is_predict = path.ends_with(":rawPredict") || path.ends_with(":streamRawPredict");
        let is_on_vertex = is_predict && path.contains("/anthropic/");
        is_messages || is_on_vertex
    }

    fn counts_tokens(&self, path: &str) -> bool {
        path.ends_with("/messages/count_tokens") || path.ends_with("/count-tokens:rawPredict")
    }

    fn read<'a>(&self, root: Value<'a>, _: &str) -> Transcript<'a> {
        let mut items = Vec::with_capacity(root.size().min(40_000) / 10);
        for node in tools_in_prompt(root.get("tools")) {
            items.push(Item { marker_target: node, ..tool(node, node.get("name")) });
        }
        let system = parts(root.get("system"));
        items.extend(system.map(|part| plain(Kind::System, Value::default(), part)));
        let mut last_turn = Value::default();
        for message in root.get("messages").items() {
            let kind = kind_of_role(message.get("role"));
            let content = message.get("content");
            items.extend(parts(content).map(|part| block(kind, message, part)));
            if kind == Kind::Answer {
                last_turn = content;
            }
        }

        let settings = [
            root.get("thinking"),
            root.get("tool_choice"),
            root.get("output_config").get("effort"),
            root.get("speed"),
        ];
        let remote_history = root.get("thread").exists();
        let has_resumption_token =
            root.get("fallback_credit_token").or(root.get("resumption").get("token")).exists();
        let is_self_contained = !remote_history && !has_resumption_token;
        Transcript {
            items,
            has_resumption_token,
            remote_history,
            settings: digest_of(&settings),
            automatic_marker: lifetime(root.get("cache_control")),
            agent_compacts: asks_to_compact(root),
            results_only: last_turn.items().any(involves_server),
            renewable: is_self_contained && !demands_output(root),
            ..Transcript::default()
        }
    }

    fn messages<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("messages")
    }

    fn output_limit<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("max_tokens")
    }
}

fn asks_to_compact(root: Value) -> bool {
    let clears = |edit: Value| edit.get("type").text().starts_with("clear_tool_uses");
    root.get("compaction").exists()
        || root.get("context_management").get("edits").items().any(clears)
}

fn involves_server(block: Value) -> bool {
    let is_server_tool = block.get("type").text().ends_with("_tool_use");
    let has_caller = block.get("caller").get("type").exists();
    is_server_tool || (has_caller && is_by_program(block))
}

/// Whether the API would refuse this request with an output limit of zero.
fn demands_output(root: Value) -> bool {
    let tool_choice = root.get("tool_choice").get("type");
    let forces_tool = tool_choice.is("any") || tool_choice.is("tool");
    let has_thinking_budget = root.get("thinking").get("type").is("enabled");
    let has_format = root.get("output_config").get("format").exists();
    forces_tool || has_thinking_budget || has_format || root.get("compaction").exists()
}

fn block<'a>(kind: Kind, message: Value<'a>, block: Value<'a>) -> Item<'a> {
    match &*block.get("type").text() {
        "tool_use" => Item {
            marker_target: block,
            ..call(message, block, block.get("id"), block.get("name"), block.get("input"))
        },
        "tool_result" => {
            let item = result(message, block, block.get("tool_use_id"), block.get("content"));
            let must_keep = item.must_keep || block.get("status").exists();
            let failed = block.get("is_error").is_true() || block.get("status").is("failed");
            Item { marker_target: block, failed, must_keep, ..item }
        }
        "thinking" | "redacted_thinking" => thinking(message, block, block.get("thinking")),
        "compaction" => Item { must_keep: true, ..plain(kind, message, block) },
        _ => plain(kind, message, block),
    }
}
