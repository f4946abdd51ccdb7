//! What a reply used, and how it ended.

use crate::digest::Digest;
use crate::json::Value;
use crate::pricing::estimate::rough_tokens;
use crate::pricing::{OutputBytes, Tokens, Usage, tier_named};

const MAX_KEPT_TEXT: usize = 256 << 10;
const MAX_ERROR_TYPE_BYTES: usize = 60;
/// Beside a real count of the prompt, a word or two of output is not worth an estimate.
const NEGLIGIBLE_BYTES: u64 = 16;

/// What has been learned from a reply so far.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// The digest of the provider's id for it, by which it is known again in an agent's log.
    pub id: Option<Digest>,
    pub model: Option<String>,
    pub usage: Usage,
    pub input_reported: bool,
    /// A last count of the output has come. [`Self::knows_output`] tells whether to believe it.
    pub output_reported: bool,
    /// Some usage gave the prompt, or the output, as 0 tokens.
    pub gave_zero_prompt: bool,
    gave_zero_output: bool,
    /// How much had been written when the output was last counted.
    counted_bytes: u64,
    /// More has arrived than word that the request is waiting.
    pub has_begun: bool,
    /// The final event or stop reason has arrived.
    pub complete: bool,
    /// Nothing that matters can follow.
    pub closed: bool,
    pub failed: bool,
    /// What the provider calls its error.
    pub error_type: Option<String>,
    /// The model declined before any output, which is not charged.
    pub declined: bool,
    pub calls_tool: bool,
    /// The prompt of the last model run, where a call has several.
    pub context_tokens: Option<u64>,
    /// How many tool results the provider says that it cleared.
    pub cleared_results: Option<u64>,
    /// The provider dropped thinking because what precedes it had changed.
    pub thinking_dropped: bool,
    /// The provider's own summary, as the JSON of its block or item.
    pub compaction: Option<String>,
    /// The start of the output, for estimates and summaries.
    pub text: String,
    pub output_bytes: OutputBytes,
}

#[derive(Clone, Copy)]
pub enum Output {
    Thinking,
    Answer,
    Arguments,
}

impl Reply {
    pub(in crate::dialect) fn wrote(&mut self, class: Output, value: Value) {
        let text =
            if value.is_object() { String::from_utf8_lossy(value.raw()) } else { value.text() };
        let bytes = match class {
            Output::Thinking => &mut self.output_bytes.thinking,
            Output::Answer => &mut self.output_bytes.answer,
            Output::Arguments => &mut self.output_bytes.arguments,
        };
        *bytes += text.len() as u64;
        let room = MAX_KEPT_TEXT.saturating_sub(self.text.len());
        self.text.push_str(&text[..text.floor_char_boundary(room)]);
    }

    /// Takes in a whole set of counts.
    pub(in crate::dialect) fn count(&mut self, tokens: Tokens) {
        self.count_prompt(tokens);
        self.count_output(tokens.output);
    }

    /// No prompt is empty. A gateway that says so does not know, and overwrites nothing.
    fn count_prompt(&mut self, tokens: Tokens) {
        if tokens.prompt() == 0 {
            self.gave_zero_prompt = true;
            return;
        }
        self.usage.tokens = Tokens { output: self.usage.tokens.output, ..tokens };
        self.input_reported = true;
    }

    pub(in crate::dialect) fn count_output(&mut self, tokens: u64) {
        if tokens == 0 {
            self.gave_zero_output = true;
            return;
        }
        self.usage.tokens.output = tokens;
        self.counted_bytes = self.output_bytes.total();
    }

    /// A count of 0 does not cover what the model has really written.
    pub fn knows_output(&self) -> bool {
        let believable = if self.gave_zero_prompt { 0 } else { NEGLIGIBLE_BYTES };
        let has_uncounted = self.output_bytes.total() > self.counted_bytes + believable;
        self.output_reported && !(self.gave_zero_output && has_uncounted)
    }

    pub(in crate::dialect) fn name_model(&mut self, model: Value) {
        if let Some(model) = model.string() {
            self.model = Some(model);
        }
    }

    /// Notes the last event of a stream.
    pub(in crate::dialect) fn close(&mut self) {
        self.complete = true;
        self.closed = true;
    }

    pub fn has_output(&self) -> bool {
        self.output_bytes.total() > 0
    }

    pub(in crate::dialect) fn name_tier(&mut self, tier: Value) {
        self.usage.tier = tier_named(&tier.text()).or(self.usage.tier.take());
    }

    pub(in crate::dialect) fn name_answer(&mut self, id: Value) {
        if id.is_string() {
            self.id = Some(Digest::of(&*id.text()));
        }
    }

    /// An error's message may quote the request, so only its type is kept.
    pub(in crate::dialect) fn name_error(&mut self, error: Value) {
        let names = ["type", "status", "code"].map(|key| error.get(key).string());
        let is_plain = |name: &String| {
            name.len() <= MAX_ERROR_TYPE_BYTES
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        };
        let mut names: Vec<String> =
            names.into_iter().flatten().filter(|name| name != "error" && is_plain(name)).collect();
        names.dedup();
        if !names.is_empty() {
            self.error_type = Some(names.join(", "));
        }
    }

    /// The part of the output that was thinking. `ratio` is the provider's tokens for each rough one.
    pub fn thinking_tokens(&self, ratio: f64) -> u64 {
        if self.usage.reasoning > 0 {
            return self.usage.reasoning;
        }
        let shown = rough_tokens(self.answer().as_bytes()) as f64 * ratio;
        self.usage.tokens.output.saturating_sub(shown as u64)
    }

    /// The answer alone, for a reply whose thinking came first.
    pub fn answer(&self) -> &str {
        self.text.get(self.output_bytes.thinking as usize..).unwrap_or_default()
    }
}

/// Overwrites a count when a newer one is given. Stream events repeat counts; they never add up.
pub fn update(count: &mut u64, newer: Value) {
    *count = newer.count().unwrap_or(*count);
}
