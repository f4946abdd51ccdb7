//! How large a prompt is, and may be.

use crate::planner::draft::Draft;
use crate::planner::view::size;

/// Near here, an agent with a window of 200,000 tokens compacts, and loses all its old thinking.
const LARGE_PROMPT: u64 = 150_000;
/// The size of what we have removed is an estimate, so only this much of it counts.
const SURE_SHARE_OF_REMOVED: f64 = 0.9;

/// Whether the prompt as the agent sent it is surely large, or above the user's own ceiling.
pub fn is_large(draft: &Draft) -> bool {
    let Some(previous) = &draft.memory.previous else { return false };
    let rough = size(draft.blocks());
    let sent = draft.provider_tokens(rough).min(previous.prompt);
    let unedited: u64 = (0..draft.items().len()).map(|index| draft.view.own_tokens(index)).sum();
    let removed = draft.provider_tokens(unedited.saturating_sub(rough)) as f64;
    let surely_removed = removed * draft.memory.density_of_growth() * SURE_SHARE_OF_REMOVED;
    let ceiling = draft.policy.compaction.ceiling_tokens.unwrap_or(u64::MAX);
    sent + surely_removed as u64 > LARGE_PROMPT.min(ceiling)
}

/// The most tokens that the prompt should hold: the user's ceiling, or most of the model's window.
pub fn context_limit(draft: &Draft) -> Option<u64> {
    let most_of_window = draft.rules.price.window.map(|window| window / 10 * 8);
    [draft.policy.compaction.ceiling_tokens, most_of_window].into_iter().flatten().min()
}
