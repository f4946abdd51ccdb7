//! A conversation as one JSON object: `messages` in Anthropic's style, and `calls` with times and usage.

use super::fields::count;
use super::recording::{ClientCache, RecordedCall, Recording, body};
use crate::dialect::Dialect;
use crate::json::Value;

pub fn read(root: Value, name: &str) -> Option<Recording> {
    let call = |call: Value| {
        let usage = call.get("usage");
        let prompt = ["input", "cache_read", "cache_write"]
            .iter()
            .filter_map(|class| count(usage.get(class)));
        RecordedCall {
            at: (call.get("at").number().unwrap_or_default().clamp(0.0, 1e10) * 1000.0) as i64,
            prompt: prompt.reduce(u64::saturating_add),
            output: count(usage.get("output")).unwrap_or_default(),
        }
    };
    let messages: Vec<Vec<u8>> =
        root.get("messages").items().map(|message| message.raw().to_vec()).collect();
    let tools =
        Some(root.get("tools")).filter(|tools| tools.is_array()).map_or(&b"[]"[..], Value::raw);
    (root.get("calls").is_array() && !messages.is_empty()).then(|| Recording {
        name: root.get("id").string().unwrap_or(name.to_owned()),
        model: root.get("model").string().unwrap_or_default(),
        dialect: Dialect::Anthropic,
        body: body("system", &root.get("system").text(), tools, "messages", &messages),
        calls: root.get("calls").items().map(call).collect(),
        client_cache: ClientCache::Short,
        is_subagent: false,
    })
}
