//! What a model and its upstream charge and accept.

use std::sync::Arc;

use super::learning::verdicts::{Rule, Verdict, Verdicts};
use super::lever::Lever;
use super::policy::Tier;
use crate::money::Money;
use crate::pricing::{Price, PriceTable, Spelling, Tokens};
use crate::time::{HOUR, MINUTE, Millis};
use crate::transcript::Lifetime;

/// Claude models known not to tie their thinking to what precedes it. All others are taken to.
/// The first leave the thinking of earlier prompts out of their context, and the second keep it.
const CLAUDE_4_EARLY: [&str; 5] = [
    "claude-opus-4",
    "claude-opus-4-1",
    "claude-sonnet-4",
    "claude-sonnet-4-5",
    "claude-haiku-4-5",
];
const CLAUDE_UNBOUND: [&str; 7] = [
    "claude-opus-4-5",
    "claude-opus-4-6",
    "claude-opus-4-7",
    "claude-opus-4-8",
    "claude-opus-5",
    "claude-sonnet-4-6",
    "claude-sonnet-5",
];
/// The first GPT versions to keep the reasoning of earlier prompts, and to bind it.
const GPT_KEEPS_FROM: GptVersion = GptVersion(5, 6);
const GPT_BINDS_FROM: GptVersion = GptVersion(6, 2);
/// OpenAI's older models without a version in their names.
const OLD_OPENAI_NAMES: [&str; 6] = ["o1", "o3", "o4", "gpt-oss", "chatgpt-4", "codex-mini"];
/// Gemini 4 bills this much of the last prompt again, unless the next adds as much.
const GEMINI_4_MIN_GROWTH: u64 = 2050;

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
    /// A prompt that adds less than this pays for as much of the last one again.
    pub min_growth: u64,
    /// A long-lived entry can be written on top of a short-lived one.
    pub long_builds_on_short: bool,
}

impl CacheRules {
    fn new(price: &Price, name: &str, is_claude: bool) -> Self {
        let min_tokens = price.min_cached.unwrap_or(1024);
        let min_growth = if name.starts_with("gemini-4") { GEMINI_4_MIN_GROWTH } else { 0 };
        let rules = |scheme, short, long| Self {
            scheme,
            short,
            long,
            min_tokens,
            min_growth,
            long_builds_on_short: false,
        };
        if is_claude {
            rules(Scheme::Markers, 5 * MINUTE, HOUR)
        } else if price.breakpoints {
            rules(Scheme::Breakpoints, 30 * MINUTE, 12 * HOUR)
        } else if price.provider.as_deref() == Some("openai") {
            // Its "24h" is only a ceiling.
            rules(Scheme::Automatic, 30 * MINUTE, 30 * MINUTE)
        } else if price.provider.as_deref() == Some("deepseek") {
            rules(Scheme::Automatic, 24 * HOUR, 24 * HOUR)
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
    pub thinking: Thinking,
    /// The history may hold thinking from a model that binds it, and may go back to that model.
    pub history_is_bound: bool,
    /// We may make calls of our own: the agent uses an API key, not a login.
    pub allows_own_calls: bool,
    /// Not a sub-agent's conversation or a side request.
    pub is_main: bool,
    /// Its conversations are taken to go on until its record says otherwise.
    pub is_coding_agent: bool,
    /// The tier that we ask for in this request.
    pub tier: Tier,
    /// The levers that this request must go without, whatever the caller's record says.
    pub levers_off: Vec<Lever>,
    /// The provider has just refused this request, and named its clearing.
    pub refuses_clearing: bool,
    /// Changed only through [`Self::note`].
    pub verdicts: Verdicts,
}

/// What a model does with the thinking of earlier turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thinking {
    /// Only what followed the user's last prompt stays in its context.
    Dropped,
    Kept,
    /// It is kept, and is void after any change to what precedes it.
    Bound,
}

impl ModelRules {
    pub fn new(prices: &PriceTable, model: &str, backend: Backend, now: Millis) -> Self {
        let known = prices.find_at(model, now);
        let is_by_anthropic = match known.as_ref().and_then(|price| price.provider.as_deref()) {
            Some(provider) => provider == "anthropic",
            // An unknown name behind the Messages API may be a gateway's alias for Claude.
            None => backend == Backend::Anthropic,
        };
        let is_claude = is_by_anthropic || model.contains("claude");
        let name = model.rsplit('/').next().unwrap_or(model);
        let thinking = if is_claude {
            claude_thinking(name)
        } else if prices.is_by_openai(model) || name.contains("gpt-") {
            openai_thinking(name)
        } else if known.is_none() {
            Thinking::Bound
        } else {
            Thinking::Kept
        };
        let price = known.clone().unwrap_or_else(|| Arc::new(typical_price(is_claude)));
        Self {
            cache: CacheRules::new(&price, name, is_claude),
            thinking,
            history_is_bound: false,
            priced: known.is_some(),
            price,
            backend,
            allows_own_calls: true,
            is_main: true,
            is_coding_agent: true,
            tier: Tier::Standard,
            levers_off: Vec::new(),
            refuses_clearing: false,
            verdicts: Verdicts::default(),
        }
    }

    /// Takes in what the model's own answers have shown.
    pub fn note(&mut self, verdict: Verdict) {
        self.verdicts.note(verdict);
        self.cache.long_builds_on_short = self.verdicts.differs(Rule::Lifetimes);
        if self.verdicts.differs(Rule::Thinking) {
            self.thinking = Thinking::Bound;
        }
    }

    /// The factor on all rates in the tier that we ask for.
    pub fn factor(&self) -> f64 {
        self.price.flex_factor().filter(|_| self.tier == Tier::Flex).unwrap_or(1.0)
    }

    pub fn cost(&self, tokens: Tokens) -> Money {
        self.price.costs(tokens, self.factor()).total()
    }

    pub fn binds_thinking(&self) -> bool {
        self.thinking == Thinking::Bound
    }

    /// Whether other models of its maker bind their thinking.
    pub fn has_binding_siblings(&self) -> bool {
        matches!(self.price.provider.as_deref(), Some("anthropic" | "openai"))
    }

    pub fn is_claude_on_messages(&self) -> bool {
        self.backend == Backend::Anthropic && self.cache.scheme == Scheme::Markers
    }

    /// Whether the provider, and not we, must take old output away.
    pub fn provider_clears(&self) -> bool {
        self.is_claude_on_messages() && (self.binds_thinking() || self.history_is_bound)
    }

    pub fn takes_markers(&self) -> bool {
        match self.cache.scheme {
            Scheme::Markers => matches!(self.backend, Backend::Anthropic | Backend::Router),
            Scheme::Breakpoints => self.backend == Backend::OpenAi,
            Scheme::Automatic => false,
        }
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

fn claude_thinking(name: &str) -> Thinking {
    let spelling = Spelling::of(name);
    let name = spelling.undated();
    if name.starts_with("claude-3") || CLAUDE_4_EARLY.contains(&name) {
        Thinking::Dropped
    } else if CLAUDE_UNBOUND.contains(&name) {
        Thinking::Kept
    } else {
        Thinking::Bound
    }
}

fn openai_thinking(name: &str) -> Thinking {
    let is_old = OLD_OPENAI_NAMES.iter().any(|old| name.starts_with(old));
    match GptVersion::in_name(name) {
        _ if is_old => Thinking::Dropped,
        Some(version) if version < GPT_KEEPS_FROM => Thinking::Dropped,
        Some(version) if version < GPT_BINDS_FROM => Thinking::Kept,
        // A name without a version may be a deployment of any model.
        _ => Thinking::Bound,
    }
}

#[derive(PartialEq, PartialOrd)]
struct GptVersion(u32, u32);

impl GptVersion {
    fn in_name(name: &str) -> Option<Self> {
        let (_, rest) = name.split_once("gpt-")?;
        let version = rest.split(|next: char| !next.is_ascii_digit() && next != '.').next()?;
        let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_models_and_unknown_ones_bind_their_thinking() {
        let own = toml::from_str("deployment.same_as = 'gpt-6.2-sol'").unwrap();
        let prices = PriceTable::new(None, &own).unwrap();
        let cases = [
            (Thinking::Dropped, "claude-haiku-4-5-20251001 gpt-5.5 gpt-4o o3 gpt-oss-120b"),
            (Thinking::Kept, "anthropic/claude-sonnet-4.6 gpt-6.1-sol gpt-6-luna deepseek-flash"),
            (Thinking::Bound, "claude-opus-5-5 claude-next gpt-6.2-astra openai.gpt-6.2-sol"),
            (Thinking::Bound, "gpt-6.10 gpt-7-nova openai/gpt-6.3-astra deployment unheard-of"),
        ];
        for (thinking, models) in cases {
            for model in models.split(' ') {
                let rules = ModelRules::new(&prices, model, Backend::Plain, 0);
                assert_eq!(rules.thinking, thinking, "{model}");
            }
        }
    }
}
