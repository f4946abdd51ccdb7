//! Takes removals back.

use super::by_provider::ANNOUNCEMENT;
use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Slot};
use crate::planner::lever::Lever;
use crate::planner::levers::LeverPass;
use crate::planner::queries::{THINKING_TURNS, age};

/// After a rewind, the last turns' thinking and what follows the last turn must be there to be read.
pub struct ReturnNewest;

impl LeverPass for ReturnNewest {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        let items = draft.items();
        let newest_start = draft.transcript.newest_start();
        let recent_start = items.partition_point(|item| age(draft, item) >= THINKING_TURNS);
        for index in recent_start..items.len() {
            let Some(removal) = draft.view.change(index, Slot::Removal) else { continue };
            if index >= newest_start || *removal == Change::ThinkingCleared {
                draft.edit(index, Change::Returned, 0);
            }
        }
    }
}

/// A rewind to before a batch takes away its note, and with it the way back. What the provider
/// has cleared since the last note that is left then returns, and so do the recent turns.
pub struct ReturnUnannounced;

impl LeverPass for ReturnUnannounced {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        let items = draft.items();
        let in_view = draft.view.first_kept()..items.len();
        let announces = |&index: &usize| draft.view.note_says(index, ANNOUNCEMENT);
        let last_note = in_view.clone().rfind(announces);
        let mut cleared: Vec<usize> =
            in_view.filter(|&index| draft.view.cleared_by_provider(index)).collect();
        let is_unannounced = |index: usize| last_note.is_none_or(|note| index >= note);
        if !cleared.last().is_some_and(|&last| is_unannounced(last)) {
            return;
        }
        let keep = draft.policy.compaction.keep_turns;
        let note_turn = last_note.map_or(0, |note| items[note].turn);
        cleared.retain(|&index| items[index].turn >= note_turn || age(draft, &items[index]) < keep);
        for index in cleared {
            draft.edit(index, Change::Returned, 0);
        }
    }
}

/// Takes back the clearing of a conversation in which it does not work. Thinking stays out, since
/// to put it back would void what was thought without it.
pub struct ReturnAll;

impl LeverPass for ReturnAll {
    fn enabled(&self, draft: &Draft) -> bool {
        draft.rules.refuses_clearing || draft.memory.stopped.contains(&Lever::Clearing)
    }

    fn apply(&self, draft: &mut Draft) {
        let does_harm = |&index: &usize| match draft.view.change(index, Slot::Removal) {
            Some(Change::ClearedByProvider) => true,
            Some(Change::Cleared(_)) => draft.memory.stubs_void_thinking,
            _ => false,
        };
        let results: Vec<usize> = (0..draft.items().len()).filter(does_harm).collect();
        if !results.is_empty() {
            let reason = format!("put {} results back, as clearing fails here", results.len());
            draft.explain(Lever::Clearing, reason);
        }
        for index in results {
            draft.edit(index, Change::Returned, 0);
        }
    }
}
