//! What the proxy learns from answers: the user's habits, which levers misbehave, and how each
//! model counts.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::dialect::Dialect;
use crate::json::Document;
use crate::ledger::{Call, Ledger, LeverOff};
use crate::planner::{Decision, Habits, Lever, Wait};
use crate::pricing::Tokens;
use crate::pricing::estimate::{assumed_ratio, rough_tokens, tiktoken_tokens};
use crate::proxy::call::PreparedCall;
use crate::text::printable;
use crate::time::{self, Millis};
use crate::transcript::Kind;

const MAX_MODELS: usize = 16;
const MAX_SAMPLE_BYTES: usize = 1 << 20;
/// A shorter prompt is mostly the provider's own framing, and tells little of its tokeniser.
const MIN_SAMPLE_TOKENS: u64 = 200;

pub struct Learned {
    ledger: Arc<Ledger>,
    habits: Mutex<LiveHabits>,
    levers_off: Mutex<Vec<LeverOff>>,
    models: Mutex<HashMap<String, Counting>>,
}

struct LiveHabits {
    current: Habits,
    is_stored: bool,
}

/// How a model's count of tokens stands to ours.
#[derive(Default)]
struct Counting {
    sample: Option<Arc<Sample>>,
    /// How far prompts have exceeded our count. It fades with each call.
    excess: u64,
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
    pub fn load(ledger: Arc<Ledger>) -> Result<Self> {
        Ok(Self {
            habits: Mutex::new(LiveHabits { current: ledger.habits()?, is_stored: true }),
            levers_off: Mutex::new(ledger.levers_off(time::now())?),
            models: Mutex::default(),
            ledger,
        })
    }

    pub fn habits(&self) -> Habits {
        self.habits.lock().current.clone()
    }

    pub fn note_call(&self, number: u32, calls_tool: bool, wait: Option<Wait>) {
        let mut habits = self.habits.lock();
        habits.current.note_call(number, calls_tool, wait);
        habits.is_stored = false;
    }

    /// Blocks.
    pub fn store_habits(&self) -> Result<()> {
        let was_stored = std::mem::replace(&mut self.habits.lock().is_stored, true);
        if was_stored { Ok(()) } else { self.ledger.store_habits(&self.habits()) }
    }

    pub fn levers_off(&self, upstream: &str, model: &str) -> Vec<Lever> {
        let all = self.levers_off.lock();
        let here = all.iter().filter(|off| off.upstream == upstream && off.model == model);
        here.map(|off| off.lever).collect()
    }

    /// Blocks.
    pub fn reload_levers(&self, now: Millis) -> Result<()> {
        *self.levers_off.lock() = self.ledger.levers_off(now)?;
        Ok(())
    }

    /// Stops using a lever with that call's upstream and model, and returns the record of that. Blocks.
    pub fn turn_off(&self, row: &Call, fault: Decision) -> Decision {
        let Call { upstream, model, .. } = row;
        let lever = fault.lever;
        let reason = format!("turned off for {model} at {upstream} for a week: {}", fault.reason);
        tracing::warn!("{} {}", lever.name(), printable(&reason));
        let off = LeverOff {
            upstream: upstream.clone(),
            model: model.clone(),
            lever,
            reason: fault.reason,
            at: time::now(),
        };
        self.levers_off.lock().push(off.clone());
        if let Err(error) = self.ledger.turn_off(&off) {
            tracing::warn!("cannot record that: {error:#}");
        }
        Decision { lever, reason }
    }

    /// Notes a call whose usage was reported.
    pub fn note_usage(&self, call: &PreparedCall, used: &Tokens) {
        let name = &call.worst_case.model;
        let mut models = self.models.lock();
        if models.len() >= MAX_MODELS && !models.contains_key(name) {
            models.clear();
        }
        let counting = models.entry(name.clone()).or_default();
        let reported = used.prompt();
        counting.excess =
            reported.saturating_sub(call.prompt_with_margin).max(counting.excess * 9 / 10);
        if call.body.len() <= MAX_SAMPLE_BYTES
            && reported.min(call.prompt_with_margin) >= MIN_SAMPLE_TOKENS
        {
            let body = call.body.clone();
            let sample = Sample { dialect: call.dialect(), body, reported, ratio: OnceLock::new() };
            counting.sample = Some(Arc::new(sample));
        }
    }

    pub fn excess(&self, model: &str) -> u64 {
        self.models.lock().get(model).map_or(0, |counting| counting.excess)
    }

    /// The model's tokens for each of tiktoken's. Blocks.
    pub fn calibration(&self, model: &str) -> f64 {
        let sample = self.models.lock().get(model).and_then(|counting| counting.sample.clone());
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
