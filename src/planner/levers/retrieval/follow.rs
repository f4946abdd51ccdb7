//! Notices that the agent has gone to a file of the last hints.

use crate::planner::draft::Draft;
use crate::planner::levers::LeverPass;

pub struct NoticeHintsFollowed;

impl LeverPass for NoticeHintsFollowed {
    fn enabled(&self, draft: &Draft) -> bool {
        !draft.memory.hints.open.is_empty()
    }

    fn apply(&self, draft: &mut Draft) {
        let turns_before = draft.memory.previous.as_ref().map_or(0, |previous| previous.turns);
        let mut since = draft.items().iter().rev().take_while(|item| item.turn > turns_before);
        let open = &draft.memory.hints.open;
        draft.hints.were_followed =
            since.any(|item| open.iter().any(|path| item.is_call_naming(path)));
    }
}
