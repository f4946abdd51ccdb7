//! Adds cache markers, and OpenAI's cache key, where the agent's own leave money on the table.

use super::LeverPass;
use crate::planner::cache::placement;
use crate::planner::draft::Draft;
use crate::planner::lever::Lever;
use crate::planner::model_rules::Backend;
use crate::planner::policy::Mode;
use crate::planner::view::size;

/// Notes the agent's markers, and adds ours where that is allowed.
pub struct PlaceMarkers;

impl LeverPass for PlaceMarkers {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        draft.marks = placement::choose(draft, &draft.view, draft.blocks());
        let added = draft.marks.iter().filter(|mark| mark.ours).count();
        let is_first_call = draft.memory.calls == 0;
        if added > 0 && is_first_call {
            let price = &draft.rules.price;
            let input_price = price.input.unwrap_or(1.0).max(f64::MIN_POSITIVE);
            let share = price.cache_read.unwrap_or_default() / input_price;
            let marked = draft.marks.last().map_or(0, |mark| draft.blocks()[mark.block].end);
            let tokens = draft.provider_tokens(marked);
            let reason = format!(
                "added {added} of 4 cache markers, so that later calls read these {tokens} tokens at {share:.2} times the input price"
            );
            draft.explain(Lever::Markers, reason);
        }
    }
}

/// OpenAI routes requests with one key to one cache. Once added, the key stays the same.
pub struct AddCacheKey;

impl LeverPass for AddCacheKey {
    fn enabled(&self, draft: &Draft) -> bool {
        let Draft { rules, memory, .. } = draft;
        let is_refused = [&rules.levers_off, &memory.stopped]
            .iter()
            .any(|levers| levers.contains(&Lever::Markers));
        let takes_key = rules.backend == Backend::OpenAi && !is_refused;
        let lacks_key = !draft.transcript.has_cache_key && !draft.transcript.remote_history;
        takes_key && lacks_key
    }

    fn apply(&self, draft: &mut Draft) {
        draft.cache_key = draft.memory.cache_key.clone().or_else(|| new_cache_key(draft));
    }
}

fn new_cache_key(draft: &Draft) -> Option<String> {
    let min_tokens = draft.rules.cache.min_tokens;
    let is_set = draft.policy.mode > Mode::Observe && draft.policy.cache.markers;
    let is_wanted = is_set && draft.allows(Lever::Markers);
    // A new key would lose what the provider has cached without one.
    let previous = draft.memory.previous.as_ref();
    let nothing_is_cached =
        previous.is_none_or(|previous| previous.cached == 0 && previous.prompt < 2 * min_tokens);
    let would_help = nothing_is_cached && size(draft.blocks()) >= min_tokens;
    if !is_wanted || !would_help {
        return None;
    }
    Some(format!("bursar-{}", draft.transcript.whole_preamble_digest().short()))
}
