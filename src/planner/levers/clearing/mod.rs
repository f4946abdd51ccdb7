//! Clears old tool output, in rare and deep batches. From a large prompt, old thinking and the
//! arguments of old edits go with it, so that one rewrite of the cache pays for all.
//!
//! We write a stub in each result's place. Where the model binds its thinking to the history, the
//! provider clears instead, and a note tells the way back.

mod batch;
mod by_provider;
mod declarations;
mod occasion;
mod returns;
mod stubs;

pub use by_provider::CarrySpared;
pub use returns::{ReturnAll, ReturnNewest, ReturnUnannounced};

use super::LeverPass;
use crate::planner::draft::Draft;
use crate::planner::edit::Change;
use crate::planner::lever::Lever;
use crate::planner::policy::Mode;
use crate::planner::queries::{has_bound_thinking, provider_spares};
use crate::planner::view::size;
use crate::text::counted;
use crate::transcript::{Intent, Item, Kind};
use batch::{Batch, turns_to_keep};
use occasion::{MAX_BODY_BYTES, Proposal};

/// A batch must remove this much, and a twentieth of the prompt.
const MIN_BATCH_TOKENS: u64 = 2000;

pub struct ClearOldResults;

impl LeverPass for ClearOldResults {
    fn enabled(&self, draft: &Draft) -> bool {
        let can_tell_way_back = !draft.rules.provider_clears() || draft.note_place().is_some();
        draft.may_edit_content() && is_allowed(draft) && can_tell_way_back
    }

    fn apply(&self, draft: &mut Draft) {
        let Some((Proposal { batch, offer }, occasion)) = occasion::choose(draft) else { return };
        if offer.removed < MIN_BATCH_TOKENS.max(size(draft.blocks()) / 20) {
            return;
        }
        let reason = format!(
            "cleared {} ({} tokens), as {occasion}: {}",
            describe(draft, &batch),
            draft.provider_tokens(offer.removed),
            offer.arithmetic(draft),
        );
        draft.explain(Lever::Clearing, reason);
        for &index in &batch.thinking {
            draft.edit(index, Change::ThinkingCleared, 0);
        }
        stubs::write_stubs(draft, &batch.stubs);
        by_provider::ask_provider(draft, &batch);
    }
}

fn describe(draft: &Draft, batch: &Batch) -> String {
    let counts = [
        (batch.results(draft), "old result"),
        (batch.edits(draft), "old edit"),
        (batch.thinking.len(), "thinking block"),
    ];
    let parts = counts.into_iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(parts.map(|(count, noun)| counted(count as u64, noun))).join(", ")
}

/// The rough tokens that a cold cache would let us clear.
pub fn clearable_tokens(draft: &Draft) -> u64 {
    if !is_allowed(draft) {
        return 0;
    }
    let batch = Batch::new(draft, turns_to_keep(draft), &[]);
    let cleared = batch.stubs.iter().chain(&batch.by_provider).chain(&batch.thinking);
    cleared.map(|&index| draft.view.tokens(index)).sum()
}

fn is_allowed(draft: &Draft) -> bool {
    let is_wanted = draft.policy.mode == Mode::Full
        && draft.policy.compaction.clearing
        && draft.allows(Lever::Clearing)
        && !draft.transcript.agent_compacts;
    if !is_wanted {
        return false;
    }
    if !draft.rules.provider_clears() {
        return !has_bound_thinking(draft);
    }
    let would_be_lost = |item: &Item| {
        let cannot_be_had_again = item.kind == Kind::Result && item.intent() == Intent::Keep;
        cannot_be_had_again && !provider_spares(item, &[])
    };
    draft.transcript.body_bytes < MAX_BODY_BYTES && !draft.items().iter().any(would_be_lost)
}
