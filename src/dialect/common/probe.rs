//! The small requests with which `bursar verify` tries a provider's rules.

use crate::transcript::Lifetime;

#[derive(Clone)]
pub enum Turn {
    User(String),
    Model(String),
    /// A call of a tool that takes no arguments, and its result.
    Used {
        tool: &'static str,
        output: String,
    },
    /// The answer to the request before this one, as the provider gave it.
    LastAnswer,
}

#[derive(Clone, Default)]
pub struct ProbeRequest {
    pub turns: Vec<Turn>,
    /// With none, it goes as a renewal would.
    pub output_tokens: u64,
    /// For the last block, where the API takes markers.
    pub marker: Option<Lifetime>,
    pub thinks: bool,
    /// How many uses the provider's clearing is to keep, and a tool that it is to leave alone.
    pub keep: Option<usize>,
    pub excluded_tool: Option<&'static str>,
    pub asks_for_summary: bool,
}

/// A probe as it is sent.
pub struct WrittenProbe {
    /// What follows the base URL that the vendor's SDK takes.
    pub path: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: serde_json::Value,
}
