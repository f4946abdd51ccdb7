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

/// A request's body from its parts, each of which is JSON already.
pub fn body(
    system_key: &str,
    system: &str,
    tools: &[u8],
    list_key: &str,
    list: &[Vec<u8>],
) -> Vec<u8> {
    // Most logs lack the system prompt. This stands in for it, and `fit` gives it its size.
    let system = quote(if system.trim().is_empty() { "(not logged)" } else { system });
    let head = format!(r#"{{"{system_key}":{system},"tools":"#);
    [head.as_bytes(), tools, format!(r#","{list_key}":["#).as_bytes(), &list.join(&b','), b"]}"]
        .concat()
}
