//! Edits to a Messages request.

use std::collections::BTreeSet;

use serde_json::json;

use super::Anthropic;
use crate::dialect::common::own_request::{
    SUMMARY_INSTRUCTIONS, SUMMARY_TOKENS, SummaryPrompt, SummaryRequest,
};
use crate::dialect::common::rewritten::{EditedRequest, Rewritten, joined_parts, remove_parts};
use crate::dialect::wire_format::RewriteRequest;
use crate::json::{Splices, Value};
use crate::planner::provider_spares;
use crate::transcript::{Item, Kind};

const CLEARING_BETA: &str = "context-management-2025-06-27";

impl RewriteRequest for Anthropic {
    fn omit_thinking(&self, _: Value, message: Value, thinking: &[&Item], splices: &mut Splices) {
        remove_parts(message.get("content"), thinking, &self.text_part("-"), splices);
    }

    fn summary_messages(&self, kept: &[&Item], texts: &[String]) -> String {
        let parts = joined_parts(kept, texts, |text| self.text_part(text));
        format!(r#"{{"role":"user","content":[{parts}]}}"#)
    }

    fn ask_to_clear(&self, request: &EditedRequest, spare_tools: &[String], into: &mut Rewritten) {
        let Some(edit) = clearing_edit(request, spare_tools) else { return };
        let edits = request.root.get("context_management").get("edits");
        // The clearing of thinking must come first, and a compaction last.
        let clears_thinking = |edit: &Value| edit.get("type").text().starts_with("clear_thinking");
        if let Some(later) = edits.items().find(|edit| !clears_thinking(edit)) {
            into.splices.wrap(later, &format!("{edit},"), "");
        } else if edits.is_array() {
            into.splices.push(edits, &edit.to_string());
        } else {
            let list = format!("[{edit}]");
            into.splices.set_within(request.root, "context_management", "edits", &list);
        }
        into.betas.push(CLEARING_BETA);
    }

    fn add_output_limit(&self, root: Value, tokens: &str, _: bool, splices: &mut Splices) {
        splices.set(root, "max_tokens", tokens);
    }

    fn renewal(&self, root: Value) -> Option<Splices> {
        let mut splices = Splices::default();
        splices.set(root, "stream", "false");
        splices.set(root, "max_tokens", "0");
        Some(splices)
    }

    fn summary_request(&self, prompt: &SummaryPrompt) -> SummaryRequest {
        let body = json!({
            "model": prompt.model,
            "max_tokens": SUMMARY_TOKENS,
            "system": SUMMARY_INSTRUCTIONS,
            "messages": [{"role": "user", "content": prompt.material}],
        });
        SummaryRequest::new(prompt, &body)
    }
}

/// A trigger that always fires, and a `keep` that grows with each call, hold the provider's
/// boundary still, so that the cache survives until the planner moves it.
fn clearing_edit(request: &EditedRequest, spare_tools: &[String]) -> Option<serde_json::Value> {
    let items = &request.transcript.items;
    let first_kept = request.view.first_kept();
    let cleared: Vec<&Item> = (first_kept..items.len())
        .filter(|&index| request.view.cleared_by_provider(index))
        .map(|index| &items[index])
        .collect();
    let last_cleared_call = cleared.iter().filter_map(|result| result.call).max()?;
    let is_call = |item: &&Item| item.kind == Kind::Call;
    let keep = items[last_cleared_call + 1..].iter().filter(is_call).count();

    // Settings may have changed since, but what was cleared stays cleared and what stayed stays.
    let cleared_tools: BTreeSet<&str> = cleared.iter().map(|result| &*result.name).collect();
    let mut spared_tools = BTreeSet::new();
    for call in items[first_kept..].iter().filter(is_call) {
        let has_stayed = call.turn <= items[last_cleared_call].turn;
        let is_spared = has_stayed || provider_spares(call, spare_tools);
        if is_spared && !cleared_tools.contains(&*call.name) {
            spared_tools.insert(&*call.name);
        }
    }
    let mut edit = json!({
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "tool_uses", "value": 1},
        "keep": {"type": "tool_uses", "value": keep},
    });
    if !spared_tools.is_empty() {
        edit["exclude_tools"] = json!(spared_tools);
    }
    Some(edit)
}
