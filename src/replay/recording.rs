//! A recorded conversation, in one shape for every kind of log.

use crate::dialect::Dialect;
use crate::json::quote;
use crate::logs::LoggedCall;
use crate::pricing::Usage;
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
#[derive(Clone, Default)]
pub struct RecordedCall {
    pub at: Millis,
    /// The reported size of its prompt.
    pub prompt: Option<u64>,
    pub output: u64,
    pub billed: Option<Billed>,
    /// It counts in the conversation that this one was forked or resumed from.
    pub is_copy: bool,
}

/// What the provider reported of a call.
#[derive(Clone)]
pub struct Billed {
    pub model: String,
    pub usage: Usage,
    /// A trace has no dates.
    pub at: Option<Millis>,
    pub by_subagent: bool,
}

impl From<LoggedCall> for Billed {
    fn from(LoggedCall { model, usage, at, caller, .. }: LoggedCall) -> Self {
        Self { model, usage, at: Some(at), by_subagent: !caller.subagent.is_empty() }
    }
}

pub struct Recording {
    pub name: String,
    pub model: String,
    pub dialect: Dialect,
    /// A request that holds the whole conversation, the last answer included.
    pub body: Vec<u8>,
    pub calls: Vec<RecordedCall>,
    /// Those that added no turn, such as for a compaction.
    pub side_calls: Vec<Billed>,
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
