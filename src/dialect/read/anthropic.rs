//! Anthropic Messages.

use super::{call, digest_of, kind_of_role, lifetime, parts, plain, result, thinking, tool};
use crate::json::Value;
use crate::transcript::{Item, Kind, Transcript};

pub fn read(root: Value) -> Transcript {
    let mut items = Vec::with_capacity(root.size().min(40_000) / 10);
    // A deferred tool is not in the prompt.
    for definition in root.get("tools").items().filter(|tool| !tool.get("defer_loading").is_true())
    {
        items.push(Item { marker_target: definition, ..tool(definition, definition.get("name")) });
    }
    items.extend(parts(root.get("system")).map(|part| plain(Kind::System, Value::default(), part)));
    let mut last_turn = Value::default();
    for message in root.get("messages").items() {
        let (kind, content) = (kind_of_role(message.get("role")), message.get("content"));
        items.extend(parts(content).map(|part| block(kind, message, part)));
        if kind == Kind::Answer {
            last_turn = content;
        }
    }

    let (thinking, choice, output) =
        (root.get("thinking"), root.get("tool_choice"), root.get("output_config"));
    let clears = |edit: Value| edit.get("type").text().starts_with("clear_tool_uses");
    let involves_server = |block: Value| {
        let caller = block.get("caller").get("type");
        block.get("type").text().ends_with("_tool_use") || caller.exists() && !caller.is("direct")
    };
    let forces_tool = choice.get("type").is("any") || choice.get("type").is("tool");
    let threaded = root.get("thread").exists();
    let redeems_token =
        root.get("fallback_credit_token").or(root.get("resumption").get("token")).exists();
    Transcript {
        items,
        redeems_token,
        settings: digest_of(&[thinking, choice, output.get("effort"), root.get("speed")]),
        remote_history: threaded,
        automatic_marker: lifetime(root.get("cache_control")),
        agent_compacts: root.get("compaction").exists()
            || root.get("context_management").get("edits").items().any(clears),
        results_only: last_turn.items().any(involves_server),
        renewable: !(threaded
            || redeems_token
            || forces_tool
            || thinking.get("type").is("enabled")
            || output.get("format").exists()
            || root.get("compaction").exists()),
        ..Transcript::default()
    }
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
