//! What answers tell of later calls: how each model counts tokens, and what each project uses.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;

use super::recent::Recent;
use crate::dialect::Dialect;
use crate::json::Document;
use crate::pricing::Tokens;
use crate::pricing::estimate::{assumed_ratio, rough_tokens, tiktoken_tokens};
use crate::proxy::call::PreparedCall;
use crate::transcript::Kind;

const MAX_MODELS: usize = 16;
const MAX_SAMPLE_BYTES: usize = 1 << 20;
/// A shorter prompt is mostly the provider's own framing, and tells little of its tokeniser.
const MIN_SAMPLE_TOKENS: u64 = 200;

#[derive(Default)]
pub struct Learned {
    /// By model.
    samples: Mutex<HashMap<String, Arc<Sample>>>,
    pub recent: Recent,
}

/// A prompt whose size the provider reported. It is tokenised only if an estimate is ever needed.
struct Sample {
    dialect: Option<Dialect>,
    body: Bytes,
    reported: u64,
    ratio: OnceLock<f64>,
}

impl Sample {
    fn ratio(&self) -> f64 {
        *self.ratio.get_or_init(|| {
            let by_tiktoken = prompt_tokens(self.dialect, &self.body).max(1);
            (self.reported as f64 / by_tiktoken as f64).clamp(0.5, 3.0)
        })
    }
}

impl Learned {
    /// Notes a call whose usage was reported.
    pub fn note_usage(&self, call: &PreparedCall, used: &Tokens) {
        self.recent.note(call, used);
        let reported = used.prompt();
        let is_long_enough = reported.min(call.prompt_with_margin) >= MIN_SAMPLE_TOKENS;
        let makes_sample =
            call.is_all_text && is_long_enough && call.body.len() <= MAX_SAMPLE_BYTES;
        if !makes_sample {
            return;
        }
        let model = &call.worst_case.model;
        let mut samples = self.samples.lock();
        if samples.len() >= MAX_MODELS && !samples.contains_key(model) {
            samples.clear();
        }
        let body = call.body.clone();
        let sample = Sample { dialect: call.dialect(), body, reported, ratio: OnceLock::new() };
        samples.insert(model.clone(), Arc::new(sample));
    }

    /// The model's tokens for each of tiktoken's. Blocks.
    pub fn calibration(&self, model: &str) -> f64 {
        let sample = self.samples.lock().get(model).cloned();
        sample.map_or_else(|| assumed_ratio(model), |sample| sample.ratio())
    }
}

/// A request's prompt by tiktoken, with its pictures counted as pictures. Blocks.
pub fn prompt_tokens(dialect: Option<Dialect>, body: &[u8]) -> u64 {
    let Some((dialect, document)) = dialect.zip(Document::parse(body).ok()) else {
        return tiktoken_tokens(&String::from_utf8_lossy(body));
    };
    let mut text = String::new();
    let mut besides_text = 0;
    for item in dialect.read(document.root(), "").items {
        let words = match item.kind {
            Kind::Tool => String::from_utf8_lossy(item.node.raw()),
            Kind::Call => String::from_utf8_lossy(item.arguments.raw()),
            _ => item.text(),
        };
        besides_text += item.tokens.saturating_sub(rough_tokens(words.as_bytes()));
        text.push_str(&words);
        text.push('\n');
    }
    tiktoken_tokens(&text) + besides_text
}
