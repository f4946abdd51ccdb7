//! Reads a request into a transcript.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use super::Dialect;
use crate::digest::Digest;
use crate::json::Value;
use crate::transcript::{self, Item, Kind, Lifetime, MARKER_KEYS, Transcript};

/// A request with more messages, blocks and tools is taken as one block that we may not edit.
const MAX_BLOCKS: usize = 300_000;
/// No dialect has its blocks deeper than this.
const BLOCK_DEPTH: u32 = 6;

pub fn transcript<'a>(dialect: Dialect, root: Value<'a>, path: &str) -> Transcript<'a> {
    let mut transcript = match dialect {
        _ if root.size() > MAX_BLOCKS && count_listed(root, BLOCK_DEPTH) > MAX_BLOCKS => {
            Transcript {
                items: vec![Item { node: root, ..Item::default() }],
                remote_history: true,
                ..Transcript::default()
            }
        }
        Dialect::Anthropic => anthropic::read(root),
        Dialect::Chat => chat::read(root),
        Dialect::Responses => responses::read(root, path),
        Dialect::Gemini => gemini::read(dialect.request(root)),
    };
    transcript.model = super::model_of(root, path).unwrap_or_default();
    transcript.body_bytes = root.raw().len();
    transcript::complete(&mut transcript.items);

    let known = transcript.items.iter().filter(|item| item.marker.is_some()).count()
        + usize::from(root.get("cache_control").exists());
    transcript.unclear_markers = count_markers(root) != known;
    apply_cache_options(root, &mut transcript);
    transcript
}

/// The elements of all arrays, down to that depth.
fn count_listed(value: Value, depth: u32) -> usize {
    let Some(depth) = depth.checked_sub(1) else { return 0 };
    let elements = value.items().map(|item| 1 + count_listed(item, depth));
    elements.chain(value.members().map(|(_, member)| count_listed(member, depth))).sum()
}

/// Counts everything that looks like a marker, wherever it sits.
fn count_markers(root: Value) -> usize {
    let is_marker =
        |value: &Value| value.get("type").is("ephemeral") || value.get("mode").is("explicit");
    MARKER_KEYS.iter().flat_map(|key| root.search(key)).filter(is_marker).count()
}

fn lifetime(marker: Value) -> Option<Lifetime> {
    let ttl = marker.is_object().then(|| marker.get("ttl"))?;
    Some(if ttl.is("1h") || ttl.is("12h") { Lifetime::Long } else { Lifetime::Short })
}

/// Takes in what an OpenAI request says of its cache as a whole.
fn apply_cache_options(root: Value, transcript: &mut Transcript) {
    let options = root.get("prompt_cache_options");
    // Without the implicit breakpoint, the agent has chosen what is to be cached.
    transcript.unclear_markers |= options.get("mode").is("explicit");
    if options.get("ttl").is("12h") {
        transcript.automatic_marker = Some(Lifetime::Long);
    }
    transcript.renewable &= !options.get("mode").is("explicit") && !options.get("ttl").is("12h");
}

fn marker_on(block: Value) -> Option<Lifetime> {
    lifetime(block.get(MARKER_KEYS[0])).or_else(|| lifetime(block.get(MARKER_KEYS[1])))
}

fn digest_of(values: &[Value]) -> Digest {
    values.iter().fold(Digest::default(), |sum, value| sum.and(value.digest(&["block_binding"])))
}

fn tool<'a>(node: Value<'a>, name: Value<'a>) -> Item<'a> {
    Item { kind: Kind::Tool, node, name: name.text(), marker: marker_on(node), ..Item::default() }
}

/// The kind of plain content in a message of that role.
fn kind_of_role(role: Value) -> Kind {
    match &*role.text() {
        "system" | "developer" => Kind::System,
        "assistant" | "model" => Kind::Answer,
        _ => Kind::Prompt,
    }
}

/// Content that is a string stands for one part.
fn parts(content: Value) -> impl Iterator<Item = Value> {
    content.is_string().then_some(content).into_iter().chain(content.items())
}

fn text_in(part: Value) -> Option<Value> {
    Some(if part.is_string() { part } else { part.get("text") }).filter(|text| text.is_string())
}

/// The data or address of a picture, file or recording.
fn media_in(part: Value) -> Option<Value> {
    let source = part.get("source");
    let candidates = [
        source.get("data").or(source.get("url")).or(source.get("file_id")),
        part.get("image_url").get("url").or(part.get("image_url")),
        part.get("file")
            .or(part.get("file_data"))
            .or(part.get("file_id"))
            .or(part.get("input_audio")),
        part.get("inlineData").or(part.get("inline_data")).get("data").or(part.get("fileData")),
    ];
    // A document given as plain text is counted as text.
    candidates.into_iter().find(|data| data.exists() && !source.get("type").is("text"))
}

/// Providers refuse a marker on empty text.
fn is_blank(text: Value) -> bool {
    !text.raw().get(1).is_some_and(u8::is_ascii_alphanumeric)
        && text.raw().len() < 512
        && text.text().trim().is_empty()
}

/// An item for a part of plain content: text, an attachment, or something unknown.
fn plain<'a>(kind: Kind, message: Value<'a>, part: Value<'a>) -> Item<'a> {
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
fn result<'a>(message: Value<'a>, node: Value<'a>, id: Value<'a>, content: Value<'a>) -> Item<'a> {
    let texts: Vec<_> = parts(content).filter_map(text_in).collect();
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

fn call<'a>(
    message: Value<'a>,
    node: Value<'a>,
    id: Value<'a>,
    name: Value<'a>,
    arguments: Value<'a>,
) -> Item<'a> {
    let (id, name, marker) = (id.text(), name.text(), marker_on(node));
    Item {
        kind: Kind::Call,
        by_model: true,
        message,
        node,
        id,
        name,
        arguments,
        marker,
        by_program: node.get("caller").exists() && !node.get("caller").get("type").is("direct"),
        ..Item::default()
    }
}

fn thinking<'a>(message: Value<'a>, node: Value<'a>, text: Value<'a>) -> Item<'a> {
    let texts = text.is_string().then_some(text).into_iter().collect();
    Item { kind: Kind::Thinking, by_model: true, message, node, texts, ..Item::default() }
}
