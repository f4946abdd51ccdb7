//! Shortens tool output that has never gone up, which disturbs neither the cache nor bound thinking.

use super::LeverPass;
use crate::planner::draft::Draft;
use crate::planner::edit::Change;
use crate::planner::lever::Lever;
use crate::planner::queries::{fresh_results, is_spared};
use crate::planner::recall::Original;
use crate::planner::trim::{Origin, trim};
use crate::pricing::estimate::rough_tokens;

pub struct TrimResults;

impl LeverPass for TrimResults {
    fn enabled(&self, draft: &Draft) -> bool {
        draft.may_edit_content() && draft.policy.trim.enabled && draft.allows(Lever::Trimming)
    }

    fn apply(&self, draft: &mut Draft) {
        for index in fresh_results(draft) {
            let item = &draft.items()[index];
            if item.intent().must_stay_exact() {
                continue;
            }
            if !is_spared(draft, item) {
                trim_result(draft, index);
            } else if item.text().len() > draft.policy.trim.over_bytes {
                let reason = format!(
                    "left the output of {} {} whole, as a rule spares it",
                    item.name,
                    item.subject()
                );
                draft.explain(Lever::Spared, reason);
            }
        }
    }
}

fn trim_result(draft: &mut Draft, index: usize) {
    let item = &draft.items()[index];
    let origin = Origin { intent: item.intent(), failed: item.failed };
    let mut parts = Vec::new();
    let mut cut = false;
    let mut tokens = item.tokens;
    for text in item.texts.iter().map(|text| text.text()) {
        let way_back = |output: &str| draft.way_back_to(item, &Original::id_of(output));
        let Some(trimmed) = trim(&text, origin, &draft.policy.trim, &way_back) else {
            parts.push(None);
            continue;
        };
        tokens += rough_tokens(trimmed.recipe.render(&text).as_bytes());
        tokens = tokens.saturating_sub(rough_tokens(text.as_bytes()));
        cut |= trimmed.cut;
        // The recipe applies to the whole text, so it takes that to show the edit.
        if trimmed.originals.first().is_some_and(|inner| *inner != text) {
            draft.keep_original(text.to_string());
        }
        for original in trimmed.originals {
            draft.keep_original(original);
        }
        parts.push(Some(trimmed.recipe));
    }
    if parts.iter().all(Option::is_none) {
        return;
    }
    let reason = format!(
        "{} the output of {} {} from {} to {} tokens",
        if cut { "cut" } else { "tidied" },
        item.name,
        item.subject(),
        draft.provider_tokens(item.tokens),
        draft.provider_tokens(tokens),
    );
    draft.explain(Lever::Trimming, reason);
    draft.edit(index, Change::Trimmed { parts, cut }, tokens);
}
