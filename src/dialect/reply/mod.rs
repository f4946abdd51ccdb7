//! Watches a reply go by, and notes what it used and how it ended.

mod anthropic;
mod events;
mod gemini;
mod openai;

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
        if ["batch", "flex", "priority", "fast", "ultrafast"].contains(&tier.as_str()) {
            self.usage.tier = Some(tier);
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
    Json(Vec<u8>),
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
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut relayed = Vec::new();
        // The first byte tells the framing, since some servers mislabel their errors.
        if let Framing::Unknown = self.framing {
            match bytes.iter().find(|byte| !byte.is_ascii_whitespace()) {
                Some(b'{' | b'[') => self.framing = Framing::Json(Vec::new()),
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
            Framing::Json(_) => self.framing = Framing::Unreadable,
            Framing::Unknown | Framing::Unreadable => {}
        }
        if self.hide_usage { bytes.to_vec() } else { relayed }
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
                }
            }
            Framing::Unreadable => self.reply.complete = true,
            Framing::Unknown => {}
        }
        Vec::new()
    }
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
    let kind = json.get("type").text();
    let guessed = match () {
        () if kind.starts_with("message") => Dialect::Anthropic,
        () if json.get("usageMetadata").exists()
            || json.get("interaction").exists()
            || json.get("usage").get("total_input_tokens").exists() =>
        {
            Dialect::Gemini
        }
        () => Dialect::Chat,
    };
    match dialect.unwrap_or(guessed) {
        Dialect::Anthropic => anthropic::read(json, reply),
        Dialect::Chat => openai::read_chat(json, reply),
        Dialect::Responses => openai::read_responses(json, reply),
        Dialect::Gemini => gemini::read(json, reply),
    }
}
