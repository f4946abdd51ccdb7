//! What a model and its upstream charge and accept.

use std::sync::Arc;

use super::lever::Lever;
use crate::pricing::{Price, PriceTable, without_date};
use crate::time::{DAY, HOUR, MINUTE, Millis};
use crate::transcript::Lifetime;

/// Claude models known not to tie their thinking to what precedes it. All others are taken to.
const UNBOUND_MODELS: [&str; 12] = [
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// Anthropic: entries are written at markers only.
    Markers,
    /// OpenAI from 5.6: at the end of the prompt, and at explicit breakpoints.
    Breakpoints,
    /// The longest prefix seen before is found without help.
    Automatic,
}

#[derive(Clone, Copy, Debug)]
pub struct CacheRules {
    pub scheme: Scheme,
    /// How long an entry of each lifetime lasts.
    pub short: Millis,
    pub long: Millis,
    /// A shorter prefix is not cached.
    pub min_tokens: u64,
}

impl CacheRules {
    fn new(price: &Price, is_claude: bool) -> Self {
        let min_tokens = price.min_cached.unwrap_or(1024);
        let rules = |scheme, short, long| Self { scheme, short, long, min_tokens };
        if is_claude {
            rules(Scheme::Markers, 5 * MINUTE, HOUR)
        } else if price.breakpoints {
            rules(Scheme::Breakpoints, 30 * MINUTE, 12 * HOUR)
        } else if matches!(price.provider.as_deref(), Some("openai" | "deepseek")) {
            rules(Scheme::Automatic, DAY, DAY)
        } else {
            // Nobody publishes this lifetime. A long guess keeps us from rewriting a warm cache.
            rules(Scheme::Automatic, HOUR, HOUR)
        }
    }

    pub fn duration(&self, lifetime: Lifetime) -> Millis {
        match lifetime {
            Lifetime::Short => self.short,
            Lifetime::Long => self.long,
        }
    }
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
    pub levers_off: Vec<Lever>,
}

impl ModelRules {
    pub fn new(prices: &PriceTable, model: &str, backend: Backend) -> Self {
        let known = prices.find(model);
        let is_by_anthropic = match known.and_then(|price| price.provider.as_deref()) {
            Some(provider) => provider == "anthropic",
            // An unknown name behind the Messages API may be a gateway's alias for Claude.
            None => backend == Backend::Anthropic,
        };
        let is_claude = is_by_anthropic || model.contains("claude");
        let price = known.cloned().unwrap_or_else(|| Arc::new(typical_price(is_claude)));
        Self {
            cache: CacheRules::new(&price, is_claude),
            binds_thinking: is_claude && !is_known_unbound(model),
            priced: known.is_some(),
            price,
            backend,
            allows_own_calls: true,
            is_main: true,
            levers_off: Vec::new(),
        }
    }

    pub fn allows(&self, lever: Lever) -> bool {
        !self.levers_off.contains(&lever)
    }

    /// Whether the provider, and not we, must take old output away.
    pub fn provider_clears(&self) -> bool {
        self.binds_thinking && self.backend == Backend::Anthropic
    }

    pub fn takes_markers(&self) -> bool {
        let backend_takes_them = match self.cache.scheme {
            Scheme::Markers => matches!(self.backend, Backend::Anthropic | Backend::Router),
            Scheme::Breakpoints => self.backend == Backend::OpenAi,
            Scheme::Automatic => false,
        };
        backend_takes_them && self.allows(Lever::Markers)
    }
}

fn typical_price(is_claude: bool) -> Price {
    Price {
        input: Some(3.0),
        output: Some(15.0),
        cache_read: Some(0.3),
        cache_write: is_claude.then_some(3.75),
        cache_write_long: is_claude.then_some(6.0),
        ..Price::default()
    }
}

fn is_known_unbound(model: &str) -> bool {
    let name = model.rsplit('/').next().unwrap_or(model).replace('.', "-");
    name.starts_with("claude-3") || UNBOUND_MODELS.contains(&without_date(&name))
}
