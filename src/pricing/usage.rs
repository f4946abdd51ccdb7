//! What a call used, in the same terms for every provider.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::money::Money;

/// Disjoint classes of tokens, each with its own rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    /// Written with the default lifetime.
    pub cache_write: u64,
    /// Written with the long lifetime: an hour at Anthropic, 12 hours at OpenAI.
    pub cache_write_long: u64,
    /// Reasoning included.
    pub output: u64,
}

impl Tokens {
    pub fn written(&self) -> u64 {
        self.cache_write + self.cache_write_long
    }

    pub fn prompt(&self) -> u64 {
        self.input + self.cache_read + self.written()
    }

    pub fn total(&self) -> u64 {
        self.prompt() + self.output
    }

    pub fn scaled(self, factor: f64) -> Self {
        let scale = |count: u64| (count as f64 * factor).round() as u64;
        Self {
            input: scale(self.input),
            cache_read: scale(self.cache_read),
            cache_write: scale(self.cache_write),
            cache_write_long: scale(self.cache_write_long),
            output: scale(self.output),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.cache_write_long += other.cache_write_long;
        self.output += other.output;
    }
}

/// One of several model runs within a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Iteration {
    /// Set when it is not the call's own model.
    pub model: Option<String>,
    pub tokens: Tokens,
}

/// Everything that a call's price depends on. It is stored, so that rows can be repriced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The call's totals, without an advisor model's tokens.
    pub tokens: Tokens,
    /// The part of the output that was reasoning, where reported.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: u64,
    /// When present, these are priced in place of `tokens`.
    #[serde(skip_serializing_if = "is_default")]
    pub iterations: Vec<Iteration>,
    #[serde(skip_serializing_if = "is_default")]
    pub web_searches: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub file_searches: u64,
    /// `batch`, `flex`, `priority`, `fast` or `ultrafast`; none for standard service.
    #[serde(skip_serializing_if = "is_default")]
    pub tier: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub regional: bool,
    /// What the provider says that it charged.
    #[serde(skip_serializing_if = "is_default")]
    pub charged: Option<Money>,
}

/// The tier that [`Usage::tier`] has for that name of a provider's.
pub fn tier_named(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    // Vertex says, for one, ON_DEMAND_PRIORITY.
    let tier = name.strip_prefix("on_demand_").unwrap_or(&name);
    ["batch", "flex", "priority", "fast", "ultrafast"].contains(&tier).then(|| tier.to_owned())
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self { tokens, ..Self::default() }
    }
}

/// What a reply held, by which its output tokens can be split.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputBytes {
    pub thinking: u64,
    pub answer: u64,
    /// Of tool calls.
    pub arguments: u64,
}

impl OutputBytes {
    pub fn total(&self) -> u64 {
        self.thinking + self.answer + self.arguments
    }
}
