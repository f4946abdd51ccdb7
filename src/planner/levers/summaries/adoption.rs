//! Puts a summary into the prompt.

use std::sync::Arc;

use super::carry::{results_to_carry, words_to_carry};
use super::text::whole_text;
use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Edit};
use crate::planner::lever::Lever;
use crate::planner::recall::Original;
use crate::planner::view::{View, size};

/// A summary with all that stays beside it.
pub struct Adoption {
    /// The item that it is keyed by.
    index: usize,
    edit: Edit,
    pub view: View,
    /// The rough size of the user's words that a note will have to repeat.
    pub words_to_carry: u64,
}

impl Adoption {
    pub fn new(draft: &Draft, index: usize, mut edit: Edit) -> Self {
        let items = draft.items();
        if let Change::Compacted { carry, .. } = &mut edit.change {
            for result in results_to_carry(draft, index) {
                carry.push(items[result].place);
                edit.tokens += items[result].tokens;
            }
        }
        let mut view = draft.view.clone();
        view.apply(draft.transcript, index, Arc::new(edit.clone()));
        let words = words_to_carry(draft, &view);
        let words_to_carry = words.iter().map(|&words| items[words].tokens).sum();
        Self { index, edit, view, words_to_carry }
    }

    /// Returns whether it was adopted. `what` names the summary and its occasion.
    pub fn adopt_if_smaller(self, draft: &mut Draft, what: &str) -> bool {
        let before = size(draft.blocks());
        let after = size(&self.view.blocks(draft.transcript)) + self.words_to_carry;
        if after >= before {
            return false;
        }
        let reason = format!(
            "replaced the first {} turns by {what}: {} tokens became {}",
            draft.items()[self.index].turn - 1,
            draft.provider_tokens(before),
            draft.provider_tokens(after),
        );
        draft.explain(Lever::Summaries, reason);
        let original = Original::id_of(&whole_text(&draft.items()[..self.view.first_kept()]));
        draft.edit_with_originals(self.index, self.edit.change, self.edit.tokens, vec![original]);
        true
    }
}
