//! Edits to a Messages request.

use serde_json::json;

use super::context_edits::{CLEARING_BETA, clearing_edit};
use super::{Anthropic, clouds, probe};
use crate::dialect::common::own_request::{
    SUMMARY_INSTRUCTIONS, SUMMARY_TOKENS, SummaryPrompt, SummaryRequest,
};
use crate::dialect::common::probe::{ProbeRequest, WrittenProbe};
use crate::dialect::common::rewritten::{Rewritten, joined_parts, remove_parts};
use crate::dialect::wire_format::RewriteRequest;
use crate::json::{Splices, Value};
use crate::planner::ProviderClearing;
use crate::transcript::Item;

impl RewriteRequest for Anthropic {
    fn omit_thinking(&self, _: Value, message: Value, thinking: &[&Item], splices: &mut Splices) {
        remove_parts(message.get("content"), thinking, r#"{"type":"text","text":"-"}"#, splices);
    }

    fn summary_messages(&self, kept: &[&Item], texts: &[String]) -> String {
        let parts = joined_parts(kept, texts, |text| self.text_part(text));
        format!(r#"{{"role":"user","content":[{parts}]}}"#)
    }

    fn mark_as_success(&self, result: &Item, splices: &mut Splices) {
        let is_error = result.node.get("is_error");
        if is_error.is_true() {
            splices.replace(is_error, "false");
        }
    }

    fn ask_to_clear(&self, root: Value, clearing: &ProviderClearing, into: &mut Rewritten) {
        let excluded_tools: Vec<&str> =
            clearing.excluded_tools.iter().map(String::as_str).collect();
        let mut edit = clearing_edit(clearing.keep, &excluded_tools);
        if !clearing.cleared_arguments.is_empty() {
            edit["clear_tool_inputs"] = json!(clearing.cleared_arguments);
        }
        let edits = root.get("context_management").get("edits");
        // The clearing of thinking must come first, and a compaction last.
        let clears_thinking = |edit: &Value| edit.get("type").text().starts_with("clear_thinking");
        if let Some(later) = edits.items().find(|edit| !clears_thinking(edit)) {
            into.splices.wrap(later, &format!("{edit},"), "");
        } else if edits.is_array() {
            into.splices.push(edits, &edit.to_string());
        } else {
            let list = format!("[{edit}]");
            into.splices.set_within(root, "context_management", "edits", &list);
        }
        into.betas.push(CLEARING_BETA);
    }

    fn add_output_limit(&self, root: Value, tokens: &str, _: bool, splices: &mut Splices) {
        splices.set(root, "max_tokens", tokens);
    }

    fn renewal(&self, root: Value) -> Option<Splices> {
        let mut splices = Splices::default();
        clouds::turn_off_streaming(root, &mut splices);
        splices.set(root, "max_tokens", "0");
        Some(splices)
    }

    fn unstreamed_path(&self, path: &str) -> String {
        clouds::unstreamed_path(path)
    }

    fn place_betas(&self, root: Value, rewritten: &mut Rewritten) {
        clouds::place_betas(root, rewritten);
    }

    fn probe(
        &self,
        request: &ProbeRequest,
        model: &str,
        last_answer: &serde_json::Value,
    ) -> Option<WrittenProbe> {
        Some(probe::write(request, model, last_answer))
    }

    fn summary_request(&self, prompt: &SummaryPrompt) -> SummaryRequest {
        let mut body = json!({
            "model": prompt.model,
            "max_tokens": SUMMARY_TOKENS,
            "system": SUMMARY_INSTRUCTIONS,
            "messages": [{"role": "user", "content": prompt.material}],
        });
        // The clouds take the version in the body, and the model only in the path.
        if let Some(version) = prompt.agent_request.get("anthropic_version").string()
            && let Some(members) = body.as_object_mut()
        {
            members.shift_remove("model");
            members.insert("anthropic_version".to_owned(), version.into());
        }
        let request = SummaryRequest::new(prompt, &body);
        let path = clouds::path_for_model(&request.path, prompt.model).unwrap_or(request.path);
        SummaryRequest { path, ..request }
    }
}
