//! Shortens tool output that has never gone up, which disturbs neither the cache nor bound thinking.

use super::LeverPass;
use crate::planner::draft::{Draft, Original};
use crate::planner::edit::Change;
use crate::planner::lever::Lever;
use crate::planner::queries::{fresh_results, is_spared};
use crate::planner::trim::trim;
use crate::pricing::estimate::rough_tokens;

pub struct TrimResults;

impl LeverPass for TrimResults {
    fn enabled(&self, draft: &Draft) -> bool {
        draft.may_edit_content() && draft.policy.trim.enabled && draft.allows(Lever::Trimming)
    }

    fn apply(&self, draft: &mut Draft) {
        for index in fresh_results(draft) {
            let item = &draft.items()[index];
            if !item.intent().must_stay_exact() && !is_spared(item, &draft.policy.trim.spare_tools)
            {
                trim_result(draft, index);
            }
        }
    }
}

fn trim_result(draft: &mut Draft, index: usize) {
    let item = &draft.items()[index];
    let mut parts = Vec::new();
    let mut cut = false;
    let mut tokens = item.tokens;
    for text in item.texts.iter().map(|text| text.text()) {
        let way_back = || {
            let saved_copy = draft.way_back(&Original::id_of(&text));
            format!("{saved_copy}. Repeating this call returns it uncut.")
        };
        let Some(trimmed) = trim(&text, item.intent(), &draft.policy.trim, way_back) else {
            parts.push(None);
            continue;
        };
        tokens += rough_tokens(trimmed.recipe.render(&text).as_bytes());
        tokens = tokens.saturating_sub(rough_tokens(text.as_bytes()));
        if trimmed.cut {
            cut = true;
            draft.keep_original(text.into_owned());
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
