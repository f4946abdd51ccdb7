//! Edits to a Chat request.

use serde_json::json;

use super::Chat;
use crate::dialect::common::openai;
use crate::dialect::common::own_request::{
    SUMMARY_INSTRUCTIONS, SUMMARY_TOKENS, SummaryPrompt, SummaryRequest,
};
use crate::dialect::wire_format::RewriteRequest;
use crate::json::{Splices, Value};
use crate::transcript::Item;

impl RewriteRequest for Chat {
    fn omit_thinking(&self, _: Value, message: Value, _: &[&Item], splices: &mut Splices) {
        let keys = ["reasoning_details", "reasoning_content", "thinking_blocks"];
        splices.remove_members(message, &keys);
    }

    fn summary_messages(&self, kept: &[&Item], texts: &[String]) -> String {
        openai::summary_messages(kept, texts)
    }

    fn add_output_limit(&self, root: Value, tokens: &str, by_openai: bool, splices: &mut Splices) {
        splices.set(root, output_limit_key(by_openai), tokens);
    }

    fn ask_for_usage(&self, root: Value, splices: &mut Splices) -> bool {
        let is_asked_for = root.get("stream_options").get("include_usage").is_true();
        let is_missing = root.get("stream").is_true() && !is_asked_for;
        if is_missing {
            splices.set_within(root, "stream_options", "include_usage", "true");
        }
        is_missing
    }

    fn ask_for_flex(&self, root: Value, splices: &mut Splices) {
        splices.set(root, "service_tier", r#""flex""#);
    }

    fn summary_request(&self, prompt: &SummaryPrompt) -> SummaryRequest {
        let limit_key = output_limit_key(prompt.by_openai || prompt.model.starts_with("gpt-"));
        let body = json!({
            "model": prompt.model,
            limit_key: SUMMARY_TOKENS,
            "messages": [
                {"role": "system", "content": SUMMARY_INSTRUCTIONS},
                {"role": "user", "content": prompt.material},
            ],
        });
        SummaryRequest::new(prompt, &body)
    }
}

/// OpenAI's newer models refuse `max_tokens`, and other servers may know nothing else.
fn output_limit_key(by_openai: bool) -> &'static str {
    if by_openai { "max_completion_tokens" } else { "max_tokens" }
}
