//! A probe as a Messages request.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::compaction::COMPACTION_BETA;
use super::context_edits::{CLEARING_BETA, clearing_edit};
use crate::dialect::common::probe::{ProbeRequest, Turn, WrittenProbe};
use crate::transcript::Lifetime;

/// With it, an answer lists the thinking that was dropped.
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub fn write(probe: &ProbeRequest, model: &str, last_answer: &Value) -> WrittenProbe {
    let mut body = json!({
        "model": model,
        "max_tokens": probe.output_tokens,
        "messages": messages(probe, last_answer),
    });
    let mut betas = Vec::new();
    let tools = tools(probe);
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    if probe.thinks {
        body["thinking"] = json!({"type": "adaptive"});
        betas.push(BINDING_BETA);
    }
    if let Some(keep) = probe.keep {
        let edit = clearing_edit(keep, probe.excluded_tool.as_slice());
        body["context_management"] = json!({"edits": [edit]});
        betas.push(CLEARING_BETA);
    }
    if probe.asks_for_summary {
        body["compaction"] = json!({"type": "summarize"});
    }
    if probe.asks_for_summary || last_answer["stop_reason"] == "compaction" {
        betas.push(COMPACTION_BETA);
    }
    let mut headers = vec![("anthropic-version", "2023-06-01".to_owned())];
    if !betas.is_empty() {
        headers.push(("anthropic-beta", betas.join(",")));
    }
    WrittenProbe { path: "/v1/messages", headers, body }
}

fn messages(probe: &ProbeRequest, last_answer: &Value) -> Vec<Value> {
    let message = |role: &str, block: Value| json!({"role": role, "content": [block]});
    let text = |text: &str| json!({"type": "text", "text": text});
    let mut messages = Vec::new();
    for (number, turn) in probe.turns.iter().enumerate() {
        match turn {
            Turn::User(words) => messages.push(message("user", text(words))),
            Turn::Model(words) => messages.push(message("assistant", text(words))),
            Turn::Used { tool, output } => {
                let id = format!("toolu_probe_{number}");
                let call = json!({"type": "tool_use", "id": id, "name": tool, "input": {}});
                let result = json!({"type": "tool_result", "tool_use_id": id, "content": output});
                messages.extend([message("assistant", call), message("user", result)]);
            }
            Turn::LastAnswer => {
                messages.push(json!({"role": "assistant", "content": last_answer["content"]}));
            }
        }
    }
    if let Some(lifetime) = probe.marker
        && let Some(last) = messages.last_mut()
    {
        let ttl = if lifetime == Lifetime::Long { "1h" } else { "5m" };
        last["content"][0]["cache_control"] = json!({"type": "ephemeral", "ttl": ttl});
    }
    messages
}

fn tools(probe: &ProbeRequest) -> Vec<Value> {
    let mut names = BTreeSet::new();
    for turn in &probe.turns {
        if let Turn::Used { tool, .. } = turn {
            names.insert(*tool);
        }
    }
    let declare = |name: &str| json!({"name": name, "input_schema": {"type": "object"}});
    names.into_iter().map(declare).collect()
}
