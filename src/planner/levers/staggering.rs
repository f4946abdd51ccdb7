//! Sub-agents that start together each pay to write the prefix that they share, since an entry can
//! be read only once its answer has begun. This names the prefixes; the proxy has the others wait.

use super::LeverPass;
use crate::money::Money;
use crate::planner::cache::model::Mark;
use crate::planner::draft::{Draft, SharedPrefix};
use crate::planner::lever::Lever;
use crate::planner::model_rules::Scheme;
use crate::planner::policy::Mode;
use crate::pricing::Tokens;
use crate::transcript::Lifetime;

/// Less than a cent is not worth a wait.
pub const MIN_STAGGERED_SAVING: Money = Money(10_000_000);

pub struct NameSharedPrefixes;

impl LeverPass for NameSharedPrefixes {
    fn enabled(&self, draft: &Draft) -> bool {
        let is_set = draft.policy.mode > Mode::Observe && draft.policy.cache.staggering;
        let is_new_sub_agent = !draft.rules.is_main && draft.memory.previous.is_none();
        let has_entries = draft.rules.cache.scheme != Scheme::Automatic;
        is_set && is_new_sub_agent && has_entries && draft.allows(Lever::Staggering)
    }

    fn apply(&self, draft: &mut Draft) {
        let prefixes = draft.marks.iter().map(|mark| prefix_at(draft, mark));
        let is_cached = |prefix: &SharedPrefix| prefix.tokens >= draft.rules.cache.min_tokens;
        draft.shared_prefixes = prefixes.filter(is_cached).collect();
    }
}

fn prefix_at(draft: &Draft, mark: &Mark) -> SharedPrefix {
    let block = draft.blocks()[mark.block];
    let written = match mark.lifetime {
        Lifetime::Short => Tokens { cache_write: block.end, ..Tokens::default() },
        Lifetime::Long => Tokens { cache_write_long: block.end, ..Tokens::default() },
    };
    let read = Tokens { cache_read: block.end, ..Tokens::default() };
    SharedPrefix {
        digest: block.prefix,
        tokens: draft.provider_tokens(block.end),
        saving: draft.cost(written) - draft.cost(read),
    }
}
