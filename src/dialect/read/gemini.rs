//! Gemini `generateContent`, which takes its keys in camel case or snake case.

use super::{call, digest_of, kind_of_role, media_in, plain, thinking, tool};
use crate::dialect::either_case;
use crate::json::Value;
use crate::transcript::{Item, Kind, Transcript};

pub fn read(root: Value) -> Transcript {
    let mut items = Vec::new();
    for group in root.get("tools").items() {
        let declarations = either_case(group, "functionDeclarations");
        items.extend(declarations.items().map(|node| tool(node, node.get("name"))));
    }
    let system = either_case(root, "systemInstruction");
    items.extend(
        system.get("parts").items().map(|part| plain(Kind::System, Value::default(), part)),
    );
    for message in root.get("contents").items() {
        let kind = kind_of_role(message.get("role"));
        items.extend(message.get("parts").items().map(|node| part(kind, message, node)));
    }
    items.iter_mut().for_each(|item| item.marker_target = Value::default());
    Transcript {
        items,
        settings: digest_of(&[either_case(
            either_case(root, "generationConfig"),
            "thinkingConfig",
        )]),
        remote_history: ["cachedContent", "continuationToken"]
            .iter()
            .any(|key| either_case(root, key).exists()),
        ..Transcript::default()
    }
}

fn part<'a>(kind: Kind, message: Value<'a>, node: Value<'a>) -> Item<'a> {
    let asked = either_case(node, "functionCall");
    let answered = either_case(node, "functionResponse");
    if asked.exists() {
        call(message, node, asked.get("id"), asked.get("name"), asked.get("args"))
    } else if answered.exists() {
        let response = answered.get("response");
        let texts = ["output", "content", "result", "stdout", "stderr", "error"]
            .map(|key| response.get(key));
        Item {
            kind: Kind::Result,
            message,
            node,
            id: answered.get("id").text(),
            name: answered.get("name").text(),
            texts: texts.into_iter().filter(|text| text.is_string()).collect(),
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
