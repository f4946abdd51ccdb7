//! What we write in a cleared result's place.

use super::declarations::declarations;
use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Recipe};
use crate::planner::recall::path_of;
use crate::pricing::estimate::rough_tokens;
use crate::transcript::FRAMING_TOKENS;

pub fn write_stubs(draft: &mut Draft, batch: &[usize]) {
    let mut has_explained = false;
    for &index in batch {
        let item = &draft.items()[index];
        let text = item.text();
        let id = draft.keep_original(text.to_string());
        let declarations = declarations(&text);
        let except = if declarations.is_empty() { "" } else { ", but for these declarations" };
        // The first stub of a batch explains the way back for all of them.
        let mut notice = if draft.view.is_replaced_by_recall(index) {
            "[old output cleared; this call can be repeated]".to_owned()
        } else if has_explained && draft.way_back.is_some() {
            format!("[old output cleared{except}: {}]", path_of(&id))
        } else {
            has_explained = true;
            let way_back = draft.way_back_to(item, &id).unwrap_or_default();
            format!("[bursar: old output cleared{except}. {way_back}]")
        };
        if !declarations.is_empty() {
            notice.push('\n');
        }
        let mut recipe = Recipe::default();
        recipe.write(notice);
        for line in declarations {
            recipe.copy(line);
        }
        let tokens = rough_tokens(recipe.render(&text).as_bytes()) + FRAMING_TOKENS;
        draft.edit(index, Change::Cleared(recipe), tokens);
    }
}
