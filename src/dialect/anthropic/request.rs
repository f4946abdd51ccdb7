//! Reads a Messages request.

use super::{Anthropic, clouds};
use crate::dialect::common::items::{
    call, digest_of, is_by_program, kind_of_role, lifetime, parts, plain, result, thinking, tool,
    tools_in_prompt,
};
use crate::dialect::common::parameters::model_of;
use crate::dialect::wire_format::ReadRequest;
use crate::json::Value;
use crate::pricing::attachments::AttachmentRates;
use crate::transcript::{Item, Kind, Transcript};

/// Opens Claude Code's first system block, which may change with every request.
const BILLING_LINE: &[u8] = b"\"x-anthropic-billing-header:";

impl ReadRequest for Anthropic {
    fn generates(&self, path: &str) -> bool {
        // OpenAI's Assistants API has `/threads/ID/messages`.
        let is_messages = path.ends_with("/messages") && !path.contains("/threads/");
        let is_predict = path.ends_with(":rawPredict") || path.ends_with(":streamRawPredict");
        let is_on_vertex = is_predict && path.contains("/anthropic/");
        is_messages || is_on_vertex
    }

    fn counts_tokens(&self, path: &str) -> bool {
        let endings = ["/messages/count_tokens", "/count-tokens:rawPredict", "/count-tokens"];
        endings.iter().any(|ending| path.ends_with(ending))
    }

    fn read<'a>(&self, root: Value<'a>, path: &str) -> Transcript<'a> {
        let mut items = Vec::with_capacity(root.size().min(40_000) / 10);
        for node in tools_in_prompt(root.get("tools")) {
            items.push(Item { marker_target: node, ..tool(node, node.get("name")) });
        }
        let system = parts(root.get("system")).skip(has_billing_line(root, path).into());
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
        let clears = |edit: Value| edit.get("type").text().starts_with("clear_tool_uses");
        let agent_clears = root.get("context_management").get("edits").items().any(clears);
        let task_budget = root.get("output_config").get("task_budget");
        let cloud_lacks_summaries =
            model_of(root, path).is_some_and(|model| clouds::lacks_signed_summaries(&model));
        Transcript {
            items,
            has_resumption_token,
            remote_history,
            settings: digest_of(&settings),
            automatic_marker: lifetime(root.get("cache_control")),
            agent_compacts: agent_clears || root.get("compaction").exists(),
            agent_clears,
            refuses_signed_summary: task_budget.get("remaining").exists() || cloud_lacks_summaries,
            results_only: last_turn.items().any(involves_server),
            renewable: is_self_contained && !demands_output(root),
            ..Transcript::default()
        }
    }

    fn read_block<'a>(&self, side: Kind, node: Value<'a>) -> Vec<Item<'a>> {
        let is_tool = side == Kind::Tool;
        vec![if is_tool {
            tool(node, node.get("name"))
        } else {
            block(side, Value::default(), node)
        }]
    }

    fn attachment_rates(&self) -> AttachmentRates {
        AttachmentRates::CLAUDE
    }

    fn messages<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("messages")
    }

    fn output_limit<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("max_tokens")
    }
}

/// Anthropic takes that block out before it caches or bills anything. Other makers' models do not.
fn has_billing_line(root: Value, path: &str) -> bool {
    let first = root.get("system").first();
    let is_billing_line =
        first.get("text").raw().starts_with(BILLING_LINE) && !first.get("cache_control").exists();
    is_billing_line && model_of(root, path).is_some_and(|model| model.contains("claude"))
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
        "thinking" | "redacted_thinking" => {
            // A message cannot be empty, and to fill or drop it would void later thinking.
            let is_thinking = |block: Value| block.get("type").text().ends_with("thinking");
            let must_keep = message.get("content").items().all(is_thinking);
            Item { must_keep, ..thinking(message, block, block.get("thinking")) }
        }
        "compaction" => Item { must_keep: true, ..plain(kind, message, block) },
        _ if kind == Kind::System => Item {
            must_keep: message.get("output_config").exists(),
            is_passing: message.get("clear_at").exists(),
            ..plain(kind, message, block)
        },
        _ => plain(kind, message, block),
    }
}
