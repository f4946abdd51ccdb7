//! A recorded conversation, in one shape for every kind of log.

use crate::dialect::Dialect;
use crate::json::quote;
use crate::time::Millis;

/// The cache markers that the agent sets by itself.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ClientCache {
    #[value(name = "5m")]
    Short,
    #[value(name = "1h")]
    Long,
    None,
}

/// One for each of the model's turns.
#[derive(Clone, Copy, Default)]
pub struct RecordedCall {
    pub at: Millis,
    /// The reported size of its prompt.
    pub prompt: Option<u64>,
    pub output: u64,
}

impl RecordedCall {
    /// A call whose usage is not known yet.
    pub(super) fn made_at(at: Millis) -> Self {
        Self { at, ..Self::default() }
    }
}

pub struct Recording {
    pub name: String,
    pub model: String,
    pub dialect: Dialect,
    /// A request that holds the whole conversation, the last answer included.
    pub body: Vec<u8>,
    pub calls: Vec<RecordedCall>,
    pub client_cache: ClientCache,
    pub is_subagent: bool,
}

/// A request in Anthropic's style. The tools and each message are JSON already.
pub fn anthropic_body(system: &str, tools: &[u8], messages: &[Vec<u8>]) -> Vec<u8> {
    let head = format!(r#"{{"system":{},"tools":"#, system_json(system));
    [head.as_bytes(), tools, br#","messages":["#, &messages.join(&b','), b"]}"].concat()
}

/// A request to the Responses API. Each item is JSON already.
pub fn responses_body(instructions: &str, items: &[Vec<u8>]) -> Vec<u8> {
    let head = format!(r#"{{"instructions":{},"tools":[],"input":["#, system_json(instructions));
    [head.as_bytes(), &items.join(&b','), b"]}"].concat()
}

/// Most logs lack the system prompt. A few words stand in for it, and `fit` gives them its size.
fn system_json(system: &str) -> String {
    quote(if system.trim().is_empty() { "(not logged)" } else { system })
}
