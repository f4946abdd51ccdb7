//! What a model and its upstream charge and accept.

use std::sync::Arc;

use super::{CacheRules, Lever, Scheme};
use crate::pricing::{Price, PriceTable, without_date};
use crate::time::{DAY, HOUR, MINUTE};

/// Claude models known not to tie their thinking to what precedes it. All others are taken to.
const UNBOUND: [&str; 12] = [
    "claude-opus-4",
    "claude-opus-4-1",
    "claude-opus-4-5",
    "claude-opus-4-6",
    "claude-opus-4-7",
    "claude-opus-4-8",
    "claude-opus-5",
    "claude-sonnet-4",
    "claude-sonnet-4-5",
    "claude-sonnet-4-6",
    "claude-sonnet-5",
    "claude-haiku-4-5",
];

/// The kind of server that a request goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Speaks Anthropic Messages.
    Anthropic,
    /// OpenAI's own API, which takes its caching fields.
    OpenAi,
    /// Passes Anthropic's markers on from a Chat request.
    Router,
    /// Takes no field that the agent did not send.
    Plain,
}

#[derive(Clone, Debug)]
pub struct ModelRules {
    /// The model's prices, or typical ones if `priced` is false.
    pub price: Arc<Price>,
    pub priced: bool,
    pub backend: Backend,
    pub cache: CacheRules,
    pub binds_thinking: bool,
    /// We may make calls of our own: the agent uses an API key, not a login.
    pub allows_own_calls: bool,
    /// Not a sub-agent's conversation or a side request.
    pub is_main: bool,
    /// Levers that have misbehaved with this upstream and model.
    pub off: Vec<Lever>,
}

impl ModelRules {
    pub fn new(prices: &PriceTable, model: &str, backend: Backend) -> Self {
        let known = prices.find(model);
        let provider = known.and_then(|price| price.provider.as_deref());
        // An unknown name behind the Messages API may be a gateway's alias for Claude.
        let claude = model.contains("claude")
            || provider.map_or(backend == Backend::Anthropic, |name| name == "anthropic");
        let typical = || Price {
            input: Some(3.0),
            output: Some(15.0),
            cache_read: Some(0.3),
            cache_write: claude.then_some(3.75),
            cache_write_long: claude.then_some(6.0),
            ..Price::default()
        };
        let price = known.cloned().unwrap_or_else(|| Arc::new(typical()));
        let (scheme, short, long) = match provider {
            _ if claude => (Scheme::Markers, 5 * MINUTE, HOUR),
            _ if price.breakpoints => (Scheme::Breakpoints, 30 * MINUTE, 12 * HOUR),
            Some("openai" | "deepseek") => (Scheme::Automatic, DAY, DAY),
            // Nobody publishes this lifetime. A long guess keeps us from rewriting a warm cache.
            _ => (Scheme::Automatic, HOUR, HOUR),
        };
        let bare = model.rsplit('/').next().unwrap_or(model).replace('.', "-");
        Self {
            cache: CacheRules { scheme, short, long, min_tokens: price.min_cached.unwrap_or(1024) },
            binds_thinking: claude
                && !bare.starts_with("claude-3")
                && !UNBOUND.contains(&without_date(&bare)),
            priced: known.is_some(),
            price,
            backend,
            allows_own_calls: true,
            is_main: true,
            off: Vec::new(),
        }
    }

    pub fn allows(&self, lever: Lever) -> bool {
        !self.off.contains(&lever)
    }

    /// Whether the provider, and not we, must take old output away.
    pub fn provider_clears(&self) -> bool {
        self.binds_thinking && self.backend == Backend::Anthropic
    }

    pub fn takes_markers(&self) -> bool {
        self.allows(Lever::Markers)
            && match self.cache.scheme {
                Scheme::Markers => matches!(self.backend, Backend::Anthropic | Backend::Router),
                Scheme::Breakpoints => self.backend == Backend::OpenAi,
                Scheme::Automatic => false,
            }
    }
}
