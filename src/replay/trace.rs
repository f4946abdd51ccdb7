//! A conversation as one JSON object: `messages` in Anthropic's style, and `calls` with times and usage.

use super::recording::{Billed, ClientCache, RecordedCall, Recording, anthropic_body};
use crate::dialect::Dialect;
use crate::json::Value;
use crate::logs::fields::count_in;
use crate::pricing::Tokens;
use crate::time::{Millis, SECOND};

/// Far above any real time, and low enough that sums cannot overflow.
const MAX_SECONDS: f64 = 1e10;

pub fn read(root: Value, name: &str) -> Option<Recording> {
    let calls = root.get("calls");
    let messages: Vec<Vec<u8>> =
        root.get("messages").items().enumerate().map(with_thinking).collect();
    if !calls.is_array() || messages.is_empty() {
        return None;
    }
    let tools = root.get("tools");
    let tools = if tools.is_array() { tools.raw() } else { b"[]" };
    let model = root.get("model").string().unwrap_or_default();
    Some(Recording {
        name: root.get("id").string().unwrap_or(name.to_owned()),
        dialect: Dialect::Anthropic,
        body: anthropic_body(&root.get("system").text(), tools, &messages),
        calls: calls.items().map(|call| read_call(call, &model)).collect(),
        side_calls: Vec::new(),
        model,
        client_cache: ClientCache::Short,
        is_subagent: false,
    })
}

/// A trace may leave out the model's thinking. An empty block stands for it, and the usage sizes it.
fn with_thinking((number, message): (usize, Value)) -> Vec<u8> {
    let first = message.get("content").first();
    let has_thinking = first.get("type").text().ends_with("thinking");
    if !message.get("role").is("assistant") || !first.exists() || has_thinking {
        return message.raw().to_vec();
    }
    let (before, after) = message.raw().split_at(first.span().start - message.span().start);
    let block = format!(r#"{{"type":"thinking","thinking":"","signature":"{number}"}},"#);
    [before, block.as_bytes(), after].concat()
}

fn read_call(call: Value, model: &str) -> RecordedCall {
    let seconds = call.get("at").number().unwrap_or_default().clamp(0.0, MAX_SECONDS);
    let usage = call.get("usage");
    let written = count_in(usage, "cache_write");
    let cache_write_long = count_in(usage, "cache_write_1h").min(written);
    let tokens = Tokens {
        input: count_in(usage, "input"),
        cache_read: count_in(usage, "cache_read"),
        cache_write: written - cache_write_long,
        cache_write_long,
        output: count_in(usage, "output"),
    };
    let prompt = Some(tokens.prompt()).filter(|prompt| *prompt > 0);
    RecordedCall {
        at: (seconds * SECOND as f64) as Millis,
        prompt,
        output: tokens.output,
        billed: prompt.map(|_| Billed {
            model: model.to_owned(),
            usage: tokens.into(),
            at: None,
            by_subagent: false,
        }),
        is_copy: false,
    }
}
