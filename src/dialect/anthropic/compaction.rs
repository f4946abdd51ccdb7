//! Anthropic's signed summaries, which keep later thinking valid.

use crate::dialect::common::own_request::SUMMARY_TOKENS;
use crate::dialect::common::rewritten::{EditedRequest, Rewritten};

const COMPACTION_BETA: &str = "compact-2026-09-04";

/// Turns the agent's request into one for a summary of all before the item `first_kept`.
pub fn ask_for_signed_summary(request: &EditedRequest, first_kept: usize, into: &mut Rewritten) {
    let root = request.root;
    let splices = &mut into.splices;
    let cut = request.transcript.items[first_kept].message.span().start;
    splices.remove_items(root.get("messages"), |message| message.span().start >= cut);
    let unwanted = ["context_management", "tool_choice", "stop_sequences", "safeguards"];
    splices.remove_members(root, &unwanted);
    splices.set(root, "stream", "false");
    splices.set(root, "compaction", r#"{"type":"summarize"}"#);
    // The limit must stay above a thinking budget.
    if !root.get("thinking").get("budget_tokens").exists() {
        splices.set(root, "max_tokens", &(2 * SUMMARY_TOKENS).to_string());
    }
    into.betas.push(COMPACTION_BETA);
}

/// The message that holds a signed block. The beta that it needs is added to `rewritten`.
pub fn signed_summary(block: &str, rewritten: &mut Rewritten) -> String {
    rewritten.betas.push(COMPACTION_BETA);
    format!(r#"{{"role":"assistant","content":[{block}]}}"#)
}
