//! What the proxy learns from answers: the user's habits, which levers misbehave, and how each
//! model counts.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use bytes::Bytes;
use parking_lot::Mutex;

use super::Proxy;
use crate::dialect::Dialect;
use crate::json::Document;
use crate::ledger::{Ledger, LeverOff};
use crate::planner::{Decision, Habits, Lever};
use crate::pricing::estimate::{assumed_ratio, rough_tokens, tiktoken_tokens};
use crate::time::{self, Millis};
use crate::transcript::Kind;

const MAX_MODELS: usize = 16;
const MAX_SAMPLE_BYTES: usize = 1 << 20;
/// A shorter prompt is mostly the provider's own framing, and tells little of its tokeniser.
const MIN_SAMPLE_TOKENS: u64 = 200;

/// A prompt whose size the provider reported. It is tokenised only if an estimate is ever needed.
struct Sample {
    dialect: Option<Dialect>,
    body: Bytes,
    reported: u64,
    ratio: OnceLock<f64>,
}

#[derive(Default)]
struct Model {
    sample: Option<Arc<Sample>>,
    /// How far prompts have exceeded our count. It fades with each call.
    excess: u64,
}

pub struct Learned {
    /// With whether they have changed since they were stored.
    habits: Mutex<(Habits, bool)>,
    levers_off: Mutex<Vec<LeverOff>>,
    models: Mutex<HashMap<String, Model>>,
}

impl Learned {
    pub fn load(ledger: &Ledger) -> Result<Self> {
        Ok(Self {
            habits: Mutex::new((ledger.habits()?, false)),
            levers_off: Mutex::new(ledger.levers_off(time::now())?),
            models: Mutex::default(),
        })
    }

    pub fn habits(&self) -> Habits {
        self.habits.lock().0.clone()
    }

    pub fn note_call(&self, number: u32, calls_tool: bool, wait: Option<crate::planner::Wait>) {
        let mut habits = self.habits.lock();
        habits.0.note_call(number, calls_tool, wait);
        habits.1 = true;
    }

    pub fn store_habits(&self, ledger: &Ledger) -> Result<()> {
        let has_changed = std::mem::take(&mut self.habits.lock().1);
        if has_changed { ledger.store_habits(&self.habits()) } else { Ok(()) }
    }

    pub fn levers_off(&self, upstream: &str, model: &str) -> Vec<Lever> {
        self.levers_off
            .lock()
            .iter()
            .filter(|off| off.upstream == upstream && off.model == model)
            .map(|off| off.lever)
            .collect()
    }

    pub fn reload_levers(&self, ledger: &Ledger, now: Millis) -> Result<()> {
        *self.levers_off.lock() = ledger.levers_off(now)?;
        Ok(())
    }

    /// Notes a call whose usage was reported. `counted` is what we took its prompt to be at most.
    pub fn note_usage(
        &self,
        name: &str,
        dialect: Option<Dialect>,
        body: &Bytes,
        counted: u64,
        used: &crate::pricing::Tokens,
    ) {
        let mut models = self.models.lock();
        if models.len() >= MAX_MODELS && !models.contains_key(name) {
            models.clear();
        }
        let model = models.entry(name.to_owned()).or_default();
        model.excess = used.prompt().saturating_sub(counted).max(model.excess * 9 / 10);
        if body.len() <= MAX_SAMPLE_BYTES && used.prompt().min(counted) >= MIN_SAMPLE_TOKENS {
            model.sample = Some(Arc::new(Sample {
                dialect,
                body: body.clone(),
                reported: used.prompt(),
                ratio: OnceLock::new(),
            }));
        }
    }

    pub fn excess(&self, model: &str) -> u64 {
        self.models.lock().get(model).map_or(0, |model| model.excess)
    }

    /// The model's tokens for each of tiktoken's. Blocks.
    pub fn calibration(&self, model: &str) -> f64 {
        let sample = self.models.lock().get(model).and_then(|model| model.sample.clone());
        sample.map_or_else(
            || assumed_ratio(model),
            |sample| {
                *sample.ratio.get_or_init(|| {
                    (sample.reported as f64
                        / prompt_tokens(sample.dialect, &sample.body).max(1) as f64)
                        .clamp(0.5, 3.0)
                })
            },
        )
    }
}

/// A request's prompt by tiktoken, with its pictures counted as pictures. Blocks.
pub fn prompt_tokens(dialect: Option<Dialect>, body: &[u8]) -> u64 {
    let Some((dialect, document)) = dialect.zip(Document::parse(body).ok()) else {
        return tiktoken_tokens(&String::from_utf8_lossy(body));
    };
    let (mut text, mut others) = (String::new(), 0);
    for item in dialect.read(document.root(), "").items {
        let words = match item.kind {
            Kind::Tool => String::from_utf8_lossy(item.node.raw()),
            Kind::Call => String::from_utf8_lossy(item.arguments.raw()),
            _ => item.text(),
        };
        others += item.tokens.saturating_sub(rough_tokens(words.as_bytes()));
        text.push_str(&words);
        text.push('\n');
    }
    tiktoken_tokens(&text) + others
}

impl Proxy {
    /// Stops using a lever with an upstream's model, and returns the record of that. Blocks.
    pub(super) fn turn_off(&self, upstream: &str, model: &str, fault: Decision) -> Decision {
        let off = LeverOff {
            upstream: upstream.into(),
            model: model.into(),
            lever: fault.lever,
            reason: fault.reason,
            at: time::now(),
        };
        let reason = format!("turned off for {model} at {upstream} for a week: {}", off.reason);
        tracing::warn!("{} {}", off.lever.name(), crate::text::printable(&reason));
        self.learned.levers_off.lock().push(off.clone());
        if let Err(error) = self.ledger.turn_off(&off) {
            tracing::warn!("cannot record that: {error:#}");
        }
        Decision { lever: fault.lever, reason }
    }
}
