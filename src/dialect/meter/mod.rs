//! Watches a reply go by, and notes what it used and how it ended.

mod events;
mod frames;
mod others;

use base64::Engine;

use super::common::reply::Reply;
use super::registry::Dialect;
use crate::json::{Document, Value};
use events::EventSplitter;

/// An event or a whole JSON reply beyond this is relayed, but not read.
const MAX_READ_BYTES: usize = 16 << 20;
/// These come before the model has started.
const WAITING_EVENTS: [&str; 5] =
    ["response.created", "response.queued", "response.in_progress", "keepalive", "ping"];

enum Framing {
    Unknown,
    Events(EventSplitter),
    /// One JSON text, or one on each line.
    Json(Vec<u8>),
    /// AWS's, with the bytes of the frame under way.
    Frames(Vec<u8>),
    Unreadable,
}

impl Framing {
    /// The first byte tells the framing, since some servers mislabel their errors.
    fn starting_with(byte: Option<&u8>) -> Self {
        match byte {
            Some(b'{' | b'[') => Self::Json(Vec::new()),
            Some(0) => Self::Frames(Vec::new()),
            Some(_) => Self::Events(EventSplitter::new(MAX_READ_BYTES)),
            None => Self::Unknown,
        }
    }
}

pub struct Meter {
    dialect: Option<Dialect>,
    framing: Framing,
    /// Whether to withhold the usage chunk that we asked for and the agent did not.
    hide_usage: bool,
    pub reply: Reply,
}

impl Meter {
    pub fn new(dialect: Option<Dialect>, hide_usage: bool) -> Self {
        Self { dialect, framing: Framing::Unknown, hide_usage, reply: Reply::default() }
    }

    /// For a whole answer that is not relayed.
    pub fn error_type_in(body: &[u8]) -> Option<String> {
        let mut reply = Reply::default();
        read_whole(None, body, &mut reply);
        reply.error_type
    }

    /// Reads decoded bytes. When hiding usage, returns the whole events that the agent may see.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        let mut relayed = Vec::new();
        if let Framing::Unknown = self.framing {
            let (blank, rest) = bytes.split_at(bytes.len() - bytes.trim_ascii_start().len());
            if self.hide_usage {
                relayed.extend_from_slice(blank);
            }
            bytes = rest;
            self.framing = Framing::starting_with(bytes.first());
        }
        match &mut self.framing {
            Framing::Events(splitter) => {
                splitter.feed(bytes, |raw, data| {
                    let is_only_usage =
                        data.is_some_and(|data| read_event(self.dialect, data, &mut self.reply));
                    if self.hide_usage && !is_only_usage {
                        relayed.extend_from_slice(raw);
                    }
                });
                return relayed;
            }
            Framing::Json(body) if body.len() + bytes.len() <= MAX_READ_BYTES => {
                body.extend_from_slice(bytes)
            }
            Framing::Frames(pending) if pending.len() <= MAX_READ_BYTES => {
                pending.extend_from_slice(bytes);
                frames::split(pending, |payload| {
                    read_frame(self.dialect, payload, &mut self.reply)
                });
            }
            Framing::Json(_) | Framing::Frames(_) => self.framing = Framing::Unreadable,
            Framing::Unknown | Framing::Unreadable => {}
        }
        if self.hide_usage {
            relayed.extend_from_slice(bytes);
        }
        relayed
    }

    /// Reads what is left at the end of the body. When hiding usage, returns what was held back.
    pub fn finish(&mut self) -> Vec<u8> {
        match &mut self.framing {
            Framing::Events(splitter) => {
                let (rest, data) = splitter.finish();
                read_event(self.dialect, &data, &mut self.reply);
                return if self.hide_usage { rest } else { Vec::new() };
            }
            Framing::Json(body) => read_whole(self.dialect, &std::mem::take(body), &mut self.reply),
            Framing::Unreadable => self.reply.complete = true,
            Framing::Unknown | Framing::Frames(_) => {}
        }
        Vec::new()
    }
}

/// Reads one JSON text, an array of them, or one on each line.
fn read_whole(dialect: Option<Dialect>, body: &[u8], reply: &mut Reply) {
    let Ok(document) = Document::parse(body) else {
        for line in body.split(|byte| *byte == b'\n') {
            read_event(dialect, line, reply);
        }
        return;
    };
    let root = document.root();
    if root.is_object() {
        read_json(dialect, root, reply);
    }
    for part in root.items() {
        read_json(dialect, part, reply);
    }
    reply.complete = true;
}

/// Bedrock sends the model's own events in base64, and those of Converse as they are.
fn read_frame(dialect: Option<Dialect>, payload: &[u8], reply: &mut Reply) {
    let wrapped =
        Document::parse(payload).ok().and_then(|frame| frame.root().get("bytes").string());
    let event =
        wrapped.and_then(|text| base64::engine::general_purpose::STANDARD.decode(text).ok());
    read_event(dialect, event.as_deref().unwrap_or(payload), reply);
}

/// Returns whether the event carries usage and nothing else.
fn read_event(dialect: Option<Dialect>, data: &[u8], reply: &mut Reply) -> bool {
    if data.trim_ascii() == b"[DONE]" {
        reply.close();
    }
    let Ok(document) = Document::parse(data) else { return false };
    let event = document.root();
    read_json(dialect, event, reply);
    let choices = event.get("choices");
    let has_empty_choices = choices.is_array() && !choices.first().exists();
    let is_usage_chunk = has_empty_choices && event.get("usage").exists();
    is_usage_chunk && !reply.failed
}

/// A Chat stream opens with a chunk that names the role alone.
fn only_says_to_wait(event: Value) -> bool {
    let choice = event.get("choices").first();
    let says_nothing =
        |(key, value): (Value, Value)| key.is("role") || !value.exists() || value.is("");
    let is_empty_chunk = choice.get("delta").is_object()
        && choice.get("delta").members().all(says_nothing)
        && !choice.get("finish_reason").exists();
    is_empty_chunk || WAITING_EVENTS.iter().any(|kind| event.get("type").is(kind))
}

fn read_json(dialect: Option<Dialect>, json: Value, reply: &mut Reply) {
    reply.failed |= json.get("error").exists();
    let is_error_event = json.get("type").is("error");
    let error = json.get("error").or(json.get("response").get("error"));
    if error.exists() || is_error_event {
        reply.name_error(error.or(json));
    }
    reply.has_begun = reply.has_begun || !only_says_to_wait(json);
    if dialect.is_none() && others::read(json, reply) {
        return;
    }
    let recognised = || Dialect::ALL.into_iter().find(|dialect| dialect.format().recognises(json));
    // Chat is what most other servers copy.
    let dialect = dialect.or_else(recognised).unwrap_or(Dialect::Chat);
    dialect.format().read_event(json, reply);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_before_an_answer_is_passed_over_at_any_split() {
        let usage = r#"{"choices":[{}],"usage":{"prompt_tokens":7}}"#;
        for answer in [format!("\x0c\t{usage}"), format!("\n data:{usage}\n\n")] {
            for size in 1..=answer.len() {
                let mut meter = Meter::new(Some(Dialect::Chat), true);
                let chunks = answer.as_bytes().chunks(size);
                let mut relayed: Vec<u8> = chunks.flat_map(|chunk| meter.feed(chunk)).collect();
                relayed.extend(meter.finish());
                assert_eq!((meter.reply.usage.tokens.input, relayed), (7, answer.clone().into()));
            }
        }
    }
}
