//! Cache misses, as far as the usage and the times in a log show them.

use crate::logs::LoggedCall;
use crate::planner::{
    Backend, Cause, MIN_MISS_TOKENS, Miss, ModelRules, SHORTEST_LIFETIME, Scheme,
};
use crate::pricing::{PriceTable, Tokens};
use crate::time::Millis;

/// What a miss is measured against.
pub struct PreviousCall {
    pub asked_at: Millis,
    pub model: String,
    pub tokens: Tokens,
    /// Its conversation's last write was to the long cache.
    pub has_long_cache: bool,
    /// The agent has compacted since.
    pub is_replaced: bool,
}

impl PreviousCall {
    pub fn after(earlier: Option<&Self>, call: &LoggedCall) -> Self {
        let tokens = call.usage.tokens;
        let had_long_cache = earlier.is_some_and(|earlier| earlier.has_long_cache);
        Self {
            asked_at: call.asked_at,
            model: call.model.clone(),
            tokens,
            has_long_cache: if tokens.written() > 0 {
                tokens.cache_write_long > 0
            } else {
                had_long_cache
            },
            is_replaced: false,
        }
    }

    pub fn miss_of(&self, call: &LoggedCall, prices: &PriceTable) -> Option<Miss> {
        let tokens = call.usage.tokens;
        let reusable = self.tokens.prompt().min(tokens.prompt());
        // Most calls have none, and are spared the look-up of their model's rules.
        if reusable < tokens.cache_read + MIN_MISS_TOKENS {
            return None;
        }
        let rules = ModelRules::new(prices, &call.model, Backend::Plain, call.at);
        let factor = rules.price.factor(&call.usage, call.at);
        Miss::of(self.cause(call, &rules), reusable, tokens, factor, &rules)
    }

    fn cause(&self, call: &LoggedCall, rules: &ModelRules) -> Cause {
        let tokens = call.usage.tokens;
        let is_uncached = |tokens: Tokens| tokens.input == tokens.prompt();
        let lifetime = if self.has_long_cache { rules.cache.long } else { SHORTEST_LIFETIME };
        if call.model != self.model {
            Cause::ModelChanged
        } else if self.is_replaced {
            Cause::AgentCompacted
        } else if rules.cache.scheme == Scheme::Markers
            && is_uncached(self.tokens)
            && is_uncached(tokens)
        {
            Cause::NoMarkers
        } else if call.asked_at - self.asked_at > lifetime {
            Cause::Expired
        } else if tokens.prompt() < self.tokens.prompt() {
            Cause::AgentCompacted
        } else {
            Cause::Unknown
        }
    }
}
