//! Blocks in Anthropic's style, for the agents that log in a style of their own.

use super::chain::{Block, Sink};
use crate::dialect::Dialect;
use crate::json::{Document, Value};
use crate::transcript::Kind;

/// `json` is such a block already, or a string of text.
pub fn keep<S: Sink>(sink: &mut S, side: Kind, json: Value) -> S::Kept {
    sink.keep(Block { dialect: Dialect::Anthropic, side, json })
}

pub fn thinking<S: Sink>(sink: &mut S, text: Value) -> S::Kept {
    keep_written(sink, Kind::Answer, "thinking", &[("thinking", text)])
}

pub fn call<S: Sink>(sink: &mut S, id: Value, name: Value, input: Value) -> S::Kept {
    keep_written(sink, Kind::Answer, "tool_use", &[("id", id), ("name", name), ("input", input)])
}

/// `content` is a string, or a list of parts.
pub fn result<S: Sink>(sink: &mut S, id: Value, content: Value) -> S::Kept {
    keep_written(sink, Kind::Prompt, "tool_result", &[("tool_use_id", id), ("content", content)])
}

fn keep_written<S: Sink>(
    sink: &mut S,
    side: Kind,
    block_type: &str,
    members: &[(&str, Value)],
) -> S::Kept {
    let mut json = format!(r#"{{"type":"{block_type}""#).into_bytes();
    for (name, value) in members.iter().filter(|(_, value)| value.exists()) {
        json.extend(format!(r#","{name}":"#).bytes());
        json.extend(value.raw());
    }
    json.push(b'}');
    let document = Document::parse(&json).ok();
    keep(sink, side, document.as_ref().map(Document::root).unwrap_or_default())
}
