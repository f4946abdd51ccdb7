//! Edits to a `generateContent` request.

use serde_json::json;

use super::Gemini;
use crate::dialect::common::items::either_case;
use crate::dialect::common::own_request::{
    SUMMARY_INSTRUCTIONS, SUMMARY_TOKENS, SummaryPrompt, SummaryRequest,
};
use crate::dialect::common::rewritten::{joined_parts, remove_parts};
use crate::dialect::wire_format::{ReadRequest, RewriteRequest};
use crate::json::{Splices, Value};
use crate::transcript::Item;

impl RewriteRequest for Gemini {
    fn text_part(&self, text: &str) -> String {
        json!({"text": text}).to_string()
    }

    fn omit_thinking(&self, _: Value, message: Value, thinking: &[&Item], splices: &mut Splices) {
        remove_parts(message.get("parts"), thinking, &self.text_part("-"), splices);
    }

    fn summary_messages(&self, kept: &[&Item], texts: &[String]) -> String {
        let parts = joined_parts(kept, texts, |text| self.text_part(text));
        format!(r#"{{"role":"user","parts":[{parts}]}}"#)
    }

    fn mark_as_success(&self, result: &Item, splices: &mut Splices) {
        let response = either_case(result.node, "functionResponse").get("response");
        if response.get("output").exists() {
            return;
        }
        if let Some((key, _)) = response.members().find(|(key, _)| key.is("error")) {
            splices.replace(key, r#""output""#);
        }
    }

    fn add_output_limit(&self, root: Value, tokens: &str, _: bool, splices: &mut Splices) {
        let request = self.request(root);
        let config = either_case(request, "generationConfig");
        if config.is_object() {
            splices.set(config, "maxOutputTokens", tokens);
        } else {
            splices.set_within(request, "generationConfig", "maxOutputTokens", tokens);
        }
    }

    fn ask_for_flex(&self, root: Value, splices: &mut Splices) {
        let key =
            if root.get("service_tier").is_written() { "service_tier" } else { "serviceTier" };
        splices.set(root, key, r#""flex""#);
    }

    fn summary_request(&self, prompt: &SummaryPrompt) -> SummaryRequest {
        let body = json!({
            "systemInstruction": {"parts": [{"text": SUMMARY_INSTRUCTIONS}]},
            "contents": [{"role": "user", "parts": [{"text": prompt.material}]}],
            "generationConfig": {"maxOutputTokens": SUMMARY_TOKENS},
        });
        SummaryRequest::new(prompt, &body)
    }
}
