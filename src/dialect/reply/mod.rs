//! Watches a reply go by, and notes what it used and how it ended.

mod anthropic;
mod events;
mod frames;
mod gemini;
mod openai;
mod others;

use base64::Engine;

use super::Dialect;
use crate::json::{Document, Value};
use crate::pricing::Usage;
use events::EventSplitter;

/// An event or a whole JSON reply beyond this is relayed, but not read.
const MAX_READ_BYTES: usize = 16 << 20;
const MAX_KEPT_TEXT: usize = 256 << 10;

/// What has been learned from a reply so far.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub model: Option<String>,
    pub usage: Usage,
    pub input_reported: bool,
    pub output_reported: bool,
    /// The final event or stop reason has arrived.
    pub complete: bool,
    /// Nothing that matters can follow.
    pub closed: bool,
    pub failed: bool,
    /// The model declined before any output, which is not charged.
    pub declined: bool,
    pub calls_tool: bool,
    /// The prompt of the last model run, where a call has several.
    pub context_tokens: Option<u64>,
    /// How many tool results the provider says that it cleared.
    pub cleared_results: Option<u64>,
    /// The provider dropped thinking because what precedes it had changed.
    pub thinking_dropped: bool,
    /// A signed compaction block, as JSON.
    pub compaction: Option<String>,
    /// The start of the output, for estimates and summaries.
    pub text: String,
    /// Bytes of output: thinking, answer and tool arguments.
    pub output_bytes: [u64; 3],
}

#[derive(Clone, Copy)]
enum Output {
    Thinking,
    Answer,
    Arguments,
}

impl Reply {
    fn wrote(&mut self, class: Output, value: Value) {
        let text =
            if value.is_object() { String::from_utf8_lossy(value.raw()) } else { value.text() };
        self.output_bytes[class as usize] += text.len() as u64;
        let room = MAX_KEPT_TEXT.saturating_sub(self.text.len());
        self.text.push_str(&text[..text.floor_char_boundary(room)]);
    }

    fn name_model(&mut self, model: Value) {
        self.model = model.string().or(self.model.take());
    }

    fn name_tier(&mut self, tier: Value) {
        let tier = tier.text().to_ascii_lowercase();
        // Vertex says, for one, ON_DEMAND_PRIORITY.
        let tier = tier.strip_prefix("on_demand_").unwrap_or(&tier);
        if ["batch", "flex", "priority", "fast", "ultrafast"].contains(&tier) {
            self.usage.tier = Some(tier.to_owned());
        }
    }

    /// The answer alone, for a reply whose thinking came first.
    pub fn answer(&self) -> &str {
        self.text.get(self.output_bytes[Output::Thinking as usize] as usize..).unwrap_or_default()
    }
}

/// Overwrites a count when a newer one is given. Stream events repeat counts; they never add up.
fn update(count: &mut u64, newer: Value) {
    *count = newer.count().unwrap_or(*count);
}

enum Framing {
    Unknown,
    Events(EventSplitter),
    /// One JSON text, or one on each line.
    Json(Vec<u8>),
    /// AWS's, with the bytes of the frame under way.
    Frames(Vec<u8>),
    Unreadable,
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

    /// Reads decoded bytes. When hiding usage, returns the whole events that the agent may see.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        let mut relayed = Vec::new();
        // The first byte tells the framing, since some servers mislabel their errors.
        if let Framing::Unknown = self.framing {
            let blank = bytes.len() - bytes.trim_ascii_start().len();
            relayed.extend(bytes[..blank].iter().filter(|_| self.hide_usage));
            bytes = &bytes[blank..];
            match bytes.first() {
                Some(b'{' | b'[') => self.framing = Framing::Json(Vec::new()),
                Some(0) => self.framing = Framing::Frames(Vec::new()),
                Some(_) => self.framing = Framing::Events(EventSplitter::new(MAX_READ_BYTES)),
                None => {}
            }
        }
        match &mut self.framing {
            Framing::Events(splitter) => {
                let (dialect, hide, reply) = (self.dialect, self.hide_usage, &mut self.reply);
                splitter.feed(bytes, |raw, data| {
                    let only_usage = data.is_some_and(|data| read_event(dialect, data, reply));
                    if hide && !only_usage {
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
            Framing::Json(body) => {
                let body = std::mem::take(body);
                if let Ok(document) = Document::parse(&body) {
                    let root = document.root();
                    for part in root.items().chain(root.is_object().then_some(root)) {
                        read_json(self.dialect, part, &mut self.reply);
                    }
                    self.reply.complete = true;
                } else {
                    for line in body.split(|byte| *byte == b'\n') {
                        read_event(self.dialect, line, &mut self.reply);
                    }
                }
            }
            Framing::Unreadable => self.reply.complete = true,
            Framing::Unknown | Framing::Frames(_) => {}
        }
        Vec::new()
    }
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
        (reply.complete, reply.closed) = (true, true);
    }
    let Ok(document) = Document::parse(data) else { return false };
    let event = document.root();
    read_json(dialect, event, reply);
    event.get("usage").exists()
        && event.get("choices").is_array()
        && !event.get("choices").first().exists()
        && !reply.failed
}

fn read_json(dialect: Option<Dialect>, json: Value, reply: &mut Reply) {
    reply.failed |= json.get("error").exists();
    if dialect.is_none() && others::read(json, reply) {
        return;
    }
    let guess = || {
        let kind = json.get("type").text();
        let of_gemini = [
            json.get("usageMetadata"),
            json.get("interaction"),
            json.get("usage").get("total_input_tokens"),
        ];
        match () {
            () if kind.starts_with("message") || kind.starts_with("content_block") => {
                Dialect::Anthropic
            }
            () if of_gemini.iter().any(|member| member.exists()) => Dialect::Gemini,
            () => Dialect::Chat,
        }
    };
    match dialect.unwrap_or_else(guess) {
        Dialect::Anthropic => anthropic::read(json, reply),
        Dialect::Chat => openai::read_chat(json, reply),
        Dialect::Responses => openai::read_responses(json, reply),
        Dialect::Gemini => gemini::read(json, reply),
    }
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
