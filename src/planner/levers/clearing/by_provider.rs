//! Has the provider clear, and tells the model what its placeholders do not.

use std::collections::BTreeMap;

use super::batch::{Batch, must_stay, size_after_provider};
use super::declarations::declarations;
use crate::planner::draft::Draft;
use crate::planner::edit::Change;
use crate::planner::levers::LeverPass;
use crate::planner::recall::WayBack;
use crate::transcript::Kind;

/// Stored notes are known by these words.
pub const ANNOUNCEMENT: &str = "older tool results were cleared";

/// The provider cannot spare single results, so a note repeats those among them that must stay.
/// A rewind or a summary may take that note away, and then another follows.
pub struct CarrySpared;

impl LeverPass for CarrySpared {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        let items = draft.items();
        let carried = draft.view.carried();
        let missing: Vec<usize> = (draft.view.first_kept()..items.len())
            .filter(|&index| draft.view.cleared_by_provider(index))
            .filter(|&index| items[index].kind == Kind::Result && must_stay(draft, &items[index]))
            .filter(|&index| !carried.contains(&items[index].place))
            .collect();
        if !missing.is_empty()
            && let Some(note_place) = draft.urgent_note_place()
        {
            let note = format!(
                "[bursar: these older results are never cleared, and follow in this order: {}.]",
                names(draft, &missing)
            );
            draft.append_note(note_place, &note, &missing, Vec::new());
        }
    }
}

fn names(draft: &Draft, results: &[usize]) -> String {
    let items = draft.items();
    let name = |&index: &usize| format!("{} {}", items[index].name, items[index].subject());
    Vec::from_iter(results.iter().map(name)).join("; ")
}

/// The provider's placeholder names no way back, so a note does.
pub fn ask_provider(draft: &mut Draft, batch: &Batch) {
    let Some(note_place) = draft.note_place().filter(|_| !batch.by_provider.is_empty()) else {
        return;
    };
    let mut list = String::from(
        "Cleared tool results: call id, tool, subject, and the file that holds the result.\n",
    );
    for &index in &batch.by_provider {
        let item = &draft.items()[index];
        let id = draft.keep_original(item.original().into_owned());
        let folder = &draft.policy.originals;
        list += &format!("{}\t{}\t{}\t{folder}/{id}.txt\n", item.id, item.source(), item.subject());
        draft.edit(index, Change::ClearedByProvider, size_after_provider(item));
    }
    let list_id = draft.keep_original(list);
    // Without a way back, only the results of calls that change nothing are cleared.
    let way_back =
        draft.way_back.map_or("Their calls can be repeated.".into(), WayBack::to_removed_results);
    let mut note =
        format!("[bursar: {ANNOUNCEMENT}. {way_back} For the user: bursar expand {list_id}]");
    if batch.edits(draft) > 0 {
        note += "\n[bursar: so were the arguments of older edits, which are listed with the results. These are the files, each with the declarations that stood in its edits.]";
        note += &outline_of_edits(draft, batch);
    }
    if !batch.asked_about.is_empty() {
        note += &format!(
            "\n[bursar: the user has named these files, so they follow as they were when they were read: {}.]",
            names(draft, &batch.asked_about)
        );
    }
    draft.append_note(note_place, &note, &batch.asked_about, Vec::new());
}

/// Without their arguments, the model would not even know which files it has changed.
fn outline_of_edits(draft: &Draft, batch: &Batch) -> String {
    let mut files: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let cleared = batch.by_provider.iter().map(|&index| &draft.items()[index]);
    for call in cleared.filter(|item| item.kind == Kind::Call) {
        let lines = files.entry(call.subject()).or_default();
        let text = call.original();
        for line in declarations(&text).into_iter().map(|line| text[line].trim().to_owned()) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    let mut outline = String::new();
    for (file, lines) in files {
        outline += &format!("\n{file}");
        outline.extend(lines.iter().map(|line| format!("\n  {line}")));
    }
    outline
}
