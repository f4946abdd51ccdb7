//! Anthropic's signed summaries, which keep later thinking valid.

use super::clouds;
use crate::dialect::common::rewritten::{EditedRequest, Rewritten};
use crate::json::Value;

pub const COMPACTION_BETA: &str = "compact-2026-09-04";
/// The output limit covers the model's thinking too.
const OUTPUT_TOKENS: u64 = 16_000;

/// Turns the agent's request into one for a summary of all before the item `first_kept`.
pub fn ask_for_signed_summary(request: &EditedRequest, first_kept: usize, into: &mut Rewritten) {
    let root = request.root;
    let splices = &mut into.splices;
    let cut = request.transcript.items[first_kept].message.span().start;
    splices.remove_items(root.get("messages"), |message| message.span().start >= cut);
    let unwanted = ["context_management", "tool_choice", "stop_sequences", "safeguards"];
    splices.remove_members(root, &unwanted);
    clouds::turn_off_streaming(root, splices);
    splices.set(root, "compaction", r#"{"type":"summarize"}"#);
    splices.remove_members(root.get("output_config"), &["format"]);
    let thinking_budget = root.get("thinking").get("budget_tokens").count().unwrap_or_default();
    splices.set(root, "max_tokens", &(OUTPUT_TOKENS + thinking_budget).to_string());
    into.betas.push(COMPACTION_BETA);
}

/// The message that holds a signed block. What else the request needs for it goes into `rewritten`.
pub fn signed_summary(root: Value, block: &str, rewritten: &mut Rewritten) -> String {
    rewritten.betas.push(COMPACTION_BETA);
    // The API refuses the two together, and the block cannot be given up.
    rewritten.splices.remove_members(root.get("output_config").get("task_budget"), &["remaining"]);
    format!(r#"{{"role":"assistant","content":[{block}]}}"#)
}
