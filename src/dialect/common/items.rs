//! Makes a transcript's items from the pieces that the dialects write alike.

use crate::digest::Digest;
use crate::json::{Value, Values};
use crate::transcript::{Item, Kind, Lifetime, MARKER_KEYS};

/// A longer text is not decoded to see whether it is blank.
const MAX_BLANK_BYTES: usize = 512;

/// The member of that name in camel case, or else in snake case. Gemini takes both.
pub fn either_case<'a>(object: Value<'a>, camel: &str) -> Value<'a> {
    let in_camel_case = object.get(camel);
    if in_camel_case.exists() {
        return in_camel_case;
    }
    let is_in_snake_case = |key: Value| {
        let letters = key.raw().iter().filter(|byte| !matches!(byte, b'"' | b'_')).copied();
        letters.eq(camel.bytes().map(|letter| letter.to_ascii_lowercase()))
    };
    let (_, value) = object.members().find(|(key, _)| is_in_snake_case(*key)).unwrap_or_default();
    value
}

pub fn lifetime(marker: Value) -> Option<Lifetime> {
    if !marker.is_object() {
        return None;
    }
    let ttl = marker.get("ttl");
    Some(if ttl.is("1h") || ttl.is("12h") { Lifetime::Long } else { Lifetime::Short })
}

fn marker_on(block: Value) -> Option<Lifetime> {
    MARKER_KEYS.iter().find_map(|key| lifetime(block.get(key)))
}

pub fn digest_of(values: &[Value]) -> Digest {
    values.iter().fold(Digest::default(), |sum, value| sum.and(value.digest(&["block_binding"])))
}

/// A deferred tool is not in the prompt.
pub fn tools_in_prompt(tools: Value) -> impl Iterator<Item = Value> {
    tools.items().filter(|tool| !tool.get("defer_loading").is_true())
}

/// Whether the model's own code made this call.
pub fn is_by_program(call: Value) -> bool {
    let caller = call.get("caller");
    caller.exists() && !caller.get("type").is("direct")
}

pub fn tool<'a>(node: Value<'a>, name: Value<'a>) -> Item<'a> {
    Item { kind: Kind::Tool, node, name: name.text(), marker: marker_on(node), ..Item::default() }
}

/// The kind of plain content in a message of that role.
pub fn kind_of_role(role: Value) -> Kind {
    match &*role.text() {
        "system" | "developer" => Kind::System,
        "assistant" | "model" => Kind::Answer,
        _ => Kind::Prompt,
    }
}

/// Content that is a string stands for one part.
pub fn parts(content: Value) -> impl Iterator<Item = Value> {
    content.is_string().then_some(content).into_iter().chain(content.items())
}

fn text_in(part: Value) -> Option<Value> {
    Some(if part.is_string() { part } else { part.get("text") }).filter(|text| text.is_string())
}

/// The data or address of a picture, file or recording.
pub fn media_in(part: Value) -> Option<Value> {
    let source = part.get("source");
    // A document given as plain text is counted as text.
    if source.get("type").is("text") {
        return None;
    }
    let candidates = [
        source.get("data").or(source.get("url")).or(source.get("file_id")),
        part.get("image_url").get("url").or(part.get("image_url")),
        part.get("file")
            .or(part.get("file_data"))
            .or(part.get("file_id"))
            .or(part.get("input_audio")),
        part.get("inlineData").or(part.get("inline_data")).get("data").or(part.get("fileData")),
    ];
    candidates.into_iter().find(|data| data.exists())
}

/// Providers refuse a marker on empty text.
fn is_blank(text: Value) -> bool {
    let starts_with_word = text.raw().get(1).is_some_and(u8::is_ascii_alphanumeric);
    let may_be_blank = !starts_with_word && text.raw().len() < MAX_BLANK_BYTES;
    may_be_blank && text.text().trim().is_empty()
}

/// An item for a part of plain content: text, an attachment, or something unknown.
pub fn plain<'a>(kind: Kind, message: Value<'a>, part: Value<'a>) -> Item<'a> {
    let text = text_in(part);
    let media = if text.is_none() { media_in(part) } else { None };
    let known = text.is_some() || media.is_some();
    Item {
        kind: if known { kind } else { Kind::Other },
        by_model: kind == Kind::Answer,
        message,
        node: part,
        texts: text.into_iter().collect(),
        media: media.into_iter().collect(),
        marker: marker_on(part),
        marker_target: if known && !text.is_some_and(is_blank) { part } else { Value::default() },
        ..Item::default()
    }
}

/// A tool result whose content is a string or a list of parts.
pub fn result<'a>(
    message: Value<'a>,
    node: Value<'a>,
    id: Value<'a>,
    content: Value<'a>,
) -> Item<'a> {
    let texts = Values::from_iter(parts(content).filter_map(text_in));
    let last =
        parts(content).last().filter(|part| text_in(*part).is_some_and(|text| !is_blank(text)));
    Item {
        kind: Kind::Result,
        message,
        node,
        id: id.text(),
        must_keep: texts.len() != parts(content).count(),
        texts,
        media: content
            .items()
            .filter(|part| text_in(*part).is_none())
            .filter_map(media_in)
            .collect(),
        marker: marker_on(node).or(content.items().find_map(marker_on)),
        marker_target: last.unwrap_or_default(),
        ..Item::default()
    }
}

pub fn call<'a>(
    message: Value<'a>,
    node: Value<'a>,
    id: Value<'a>,
    name: Value<'a>,
    arguments: Value<'a>,
) -> Item<'a> {
    Item {
        kind: Kind::Call,
        by_model: true,
        message,
        node,
        id: id.text(),
        name: name.text(),
        arguments,
        marker: marker_on(node),
        by_program: is_by_program(node),
        ..Item::default()
    }
}

pub fn thinking<'a>(message: Value<'a>, node: Value<'a>, text: Value<'a>) -> Item<'a> {
    let texts = text.is_string().then_some(text).into_iter().collect();
    Item { kind: Kind::Thinking, by_model: true, message, node, texts, ..Item::default() }
}
