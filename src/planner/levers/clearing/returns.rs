//! Takes removals back.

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
