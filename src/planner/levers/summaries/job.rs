//! Who can write a summary, and what they are asked.

use super::carry::way_to_results;
use super::split::Split;
use super::text::{as_text, whole_text};
use crate::planner::cache::model::Mark;
use crate::planner::draft::Draft;
use crate::planner::edit::Change;
use crate::planner::lever::Lever;
use crate::planner::model_rules::{Backend, Scheme};
use crate::planner::queries::has_bound_thinking;
use crate::planner::summary_job::{Author, EXPECTED_SUMMARY_TOKENS, SummaryJob};
use crate::pricing::Tokens;
use crate::transcript::Lifetime;

/// Once this many summaries have piled up, the next one merges them.
const MAX_SUMMARIES: usize = 3;
/// How much of each item, and of all, a summarising model is shown.
const EXCERPT_BYTES: usize = 2000;
const MAX_MATERIAL_BYTES: usize = 400_000;
const BYTES_PER_TOKEN: u64 = 4;

/// The kept turns' thinking holds only after a summary by a model that binds it.
pub fn takes_signed_summary(draft: &Draft) -> bool {
    let rules = draft.rules;
    let is_binding_claude = rules.backend == Backend::Anthropic && rules.binds_thinking();
    is_binding_claude && !draft.transcript.refuses_signed_summary
}

/// OpenAI's own API, from GPT-5.6 on.
pub fn takes_compaction(draft: &Draft) -> bool {
    let rules = draft.rules;
    let is_recent_gpt =
        rules.backend == Backend::OpenAi && rules.cache.scheme == Scheme::Breakpoints;
    // Like a renewal, the call needs a request that can be repeated and is answered at once.
    is_recent_gpt && draft.transcript.takes_compaction && draft.transcript.renewable
}

/// `None` if no model can be asked.
pub fn author(draft: &Draft, split: &Split, is_early: bool) -> Option<Author> {
    let rules = draft.rules;
    let may_ask = rules.allows_own_calls && draft.allows(Lever::Summaries);
    let has_failed = draft.memory.summary_failed || draft.summary_too_long;
    if !may_ask || has_failed {
        return None;
    }
    // Only OpenAI can read what it has compacted before.
    let any_model_can = !has_bound_thinking(draft) && !draft.view.is_compacted();
    let author = if takes_compaction(draft) && (is_early || !any_model_can) {
        Author::OpenAi
    } else if any_model_can {
        Author::Model
    } else if takes_signed_summary(draft) && fits_window(draft, split) {
        Author::Anthropic
    } else {
        return None;
    };
    split.is_safe_for(author).then_some(author)
}

/// Anthropic's summary is made without clearing, so all old turns must fit.
fn fits_window(draft: &Draft, split: &Split) -> bool {
    let tokens = draft.provider_tokens(uncleared_tokens(draft, split));
    draft.rules.price.window.is_none_or(|window| tokens < window / 10 * 9)
}

fn uncleared_tokens(draft: &Draft, split: &Split) -> u64 {
    let old = draft.view.first_kept()..split.first_kept;
    let sent = (0..draft.transcript.preamble_len()).chain(old);
    let sent = sent.filter(|&index| !draft.view.omitted(index));
    sent.map(|index| draft.view.own_tokens(index)).sum()
}

/// What the call should be billed, in the provider's tokens.
pub fn expected_bill(draft: &Draft, split: &Split, author: Author) -> Tokens {
    let uncached = |input| Tokens { input, ..Tokens::default() };
    let prompt = match author {
        Author::Model => uncached(
            uncleared_tokens(draft, split).min(MAX_MATERIAL_BYTES as u64 / BYTES_PER_TOKEN),
        ),
        // Nobody has seen it read the cache.
        Author::Anthropic => uncached(uncleared_tokens(draft, split)),
        Author::OpenAi => bill_as_earlier_request(draft, split),
    };
    Tokens { output: EXPECTED_SUMMARY_TOKENS, ..prompt.scaled(draft.ratio()) }
}

/// The old turns were all of an earlier request, whose entry may still be cached.
fn bill_as_earlier_request(draft: &Draft, split: &Split) -> Tokens {
    let blocks = draft.blocks();
    let old = &blocks[..blocks.partition_point(|block| block.item < split.first_kept)];
    let at_end = Mark { block: old.len() - 1, lifetime: Lifetime::Short, ours: false };
    draft.cache.bill(old, &[at_end], &draft.rules.cache, draft.now)
}

/// All that the summary replaces is set aside as an original.
pub fn new_job(draft: &mut Draft, split: &Split, author: Author) -> SummaryJob {
    let mut earlier = match draft.view.summary() {
        Some(Change::Summary(earlier)) => earlier.clone(),
        _ => Vec::new(),
    };
    let mut to_merge = String::new();
    if earlier.len() >= MAX_SUMMARIES {
        to_merge = earlier.join("\n\n") + "\n\n";
        earlier.clear();
    }
    let bytes_each = (MAX_MATERIAL_BYTES / split.old.len()).min(EXCERPT_BYTES);
    let material = (author == Author::Model).then(|| to_merge + &as_text(split.old, bytes_each));
    let id = draft.keep_original(whole_text(&draft.items()[..split.first_kept]));
    SummaryJob {
        first_kept: split.first_kept,
        author,
        material,
        expected_bill: expected_bill(draft, split, author),
        early_reason: None,
        ratio: draft.ratio(),
        place: draft.items()[split.key_item].anchor,
        preamble: draft.transcript.whole_preamble_digest(),
        earlier,
        way_back: format!(
            "{}All of it is saved as {}/{id}.txt (also: bursar expand {id})",
            way_to_results(draft),
            draft.policy.originals
        ),
    }
}
