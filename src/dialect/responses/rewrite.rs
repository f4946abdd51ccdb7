//! Edits to a Responses request.

use serde_json::json;

use super::{Responses, probe};
use crate::dialect::common::openai;
use crate::dialect::common::own_request::{
    SUMMARY_INSTRUCTIONS, SUMMARY_TOKENS, SummaryPrompt, SummaryRequest,
};
use crate::dialect::common::probe::{ProbeRequest, WrittenProbe};
use crate::dialect::wire_format::RewriteRequest;
use crate::json::{Splices, Value};
use crate::transcript::Item;

impl RewriteRequest for Responses {
    fn text_type(&self) -> &'static str {
        "input_text"
    }

    /// Reasoning is an entry of its own. It goes with the comma after it, since a summary may replace
    /// all before it.
    fn omit_thinking(&self, root: Value, entry: Value, _: &[&Item], splices: &mut Splices) {
        let start = entry.span().start;
        if let Some(next) = root.get("input").items().find(|next| next.span().start > start) {
            splices.replace_range(start..next.span().start, "");
        }
    }

    fn summary_messages(&self, kept: &[&Item], texts: &[String]) -> String {
        openai::summary_messages(kept, texts)
    }

    fn add_output_limit(&self, root: Value, tokens: &str, _: bool, splices: &mut Splices) {
        splices.set(root, "max_output_tokens", tokens);
    }

    fn renewal(&self, root: Value) -> Option<Splices> {
        let mut splices = Splices::default();
        splices.set(root, "stream", "false");
        splices.set_within(root, "prompt_cache_options", "prewarm", "true");
        splices.set(root, "store", "false");
        splices.remove_members(root, &["stream_options"]);
        Some(splices)
    }

    fn probe(
        &self,
        request: &ProbeRequest,
        model: &str,
        last_answer: &serde_json::Value,
    ) -> Option<WrittenProbe> {
        probe::write(request, model, last_answer)
    }

    fn ask_for_flex(&self, root: Value, splices: &mut Splices) {
        splices.set(root, "service_tier", r#""flex""#);
    }

    fn summary_request(&self, prompt: &SummaryPrompt) -> SummaryRequest {
        let body = json!({
            "model": prompt.model,
            "max_output_tokens": SUMMARY_TOKENS,
            "store": false,
            "instructions": SUMMARY_INSTRUCTIONS,
            "input": [{"role": "user", "content": prompt.material}],
        });
        SummaryRequest::new(prompt, &body)
    }
}
