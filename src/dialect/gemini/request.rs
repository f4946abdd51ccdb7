//! Reads a `generateContent` request.

use super::Gemini;
use crate::dialect::common::items::{
    call, digest_of, either_case, kind_of_role, media_in, plain, thinking, tool,
};
use crate::dialect::wire_format::ReadRequest;
use crate::json::Value;
use crate::pricing::attachments::AttachmentRates;
use crate::transcript::{Item, Kind, Transcript};

/// Where agents put a function's output in its response.
const OUTPUT_KEYS: [&str; 6] = ["output", "content", "result", "stdout", "stderr", "error"];

impl ReadRequest for Gemini {
    fn generates(&self, path: &str) -> bool {
        path.ends_with(":generateContent") || path.ends_with(":streamGenerateContent")
    }

    fn counts_tokens(&self, path: &str) -> bool {
        path.ends_with(":countTokens")
    }

    fn read<'a>(&self, root: Value<'a>, _: &str) -> Transcript<'a> {
        let request = self.request(root);
        let mut items = Vec::new();
        for group in request.get("tools").items() {
            let declarations = either_case(group, "functionDeclarations");
            items.extend(declarations.items().map(|node| tool(node, node.get("name"))));
        }
        let system = either_case(request, "systemInstruction").get("parts");
        items.extend(system.items().map(|part| plain(Kind::System, Value::default(), part)));
        for message in request.get("contents").items() {
            let kind = kind_of_role(message.get("role"));
            items.extend(message.get("parts").items().map(|node| part(kind, message, node)));
        }
        // Gemini has no markers.
        for item in &mut items {
            item.marker_target = Value::default();
        }
        let thinking = either_case(either_case(request, "generationConfig"), "thinkingConfig");
        let remote_history = either_case(request, "cachedContent").exists()
            || either_case(request, "continuationToken").exists();
        let settings = digest_of(&[thinking]);
        Transcript { items, settings, remote_history, ..Transcript::default() }
    }

    /// Token counting and Code Assist wrap it.
    fn request<'a>(&self, root: Value<'a>) -> Value<'a> {
        root.get("generateContentRequest").or(root.get("request")).or(root)
    }

    fn attachment_rates(&self) -> AttachmentRates {
        AttachmentRates::GEMINI
    }

    fn messages<'a>(&self, root: Value<'a>) -> Value<'a> {
        self.request(root).get("contents")
    }

    fn output_limit<'a>(&self, root: Value<'a>) -> Value<'a> {
        either_case(either_case(self.request(root), "generationConfig"), "maxOutputTokens")
    }
}

fn part<'a>(kind: Kind, message: Value<'a>, node: Value<'a>) -> Item<'a> {
    let asked = either_case(node, "functionCall");
    let answered = either_case(node, "functionResponse");
    if asked.exists() {
        call(message, node, asked.get("id"), asked.get("name"), asked.get("args"))
    } else if answered.exists() {
        let response = answered.get("response");
        let texts = OUTPUT_KEYS.iter().map(|key| response.get(key));
        Item {
            kind: Kind::Result,
            message,
            node,
            id: answered.get("id").text(),
            name: answered.get("name").text(),
            texts: texts.filter(|text| text.is_string()).collect(),
            media: answered.get("parts").items().filter_map(media_in).collect(),
            failed: response.get("error").exists(),
            must_keep: answered.get("parts").exists(),
            ..Item::default()
        }
    } else if node.get("thought").is_true() {
        thinking(message, node, node.get("text"))
    } else {
        plain(kind, message, node)
    }
}
