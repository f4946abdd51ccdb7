//! What the agent sent beside what the model got, made from a stored edit and its original.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::Serialize;
use similar::{DiffTag, TextDiff};

use crate::json::{Document, unescape};
use crate::originals::Originals;
use crate::planner::{Change, Edit, Recipe};
use crate::text::counted;

/// After this, what is left counts as changed all through.
const COMPARING_TIME: Duration = Duration::from_secs(1);
const EXPIRED: &str =
    "The original has expired or was purged, so only Bursar's own words can be shown.";

#[derive(Default, Serialize)]
pub struct Comparison {
    pub has_expired: bool,
    /// What cannot be shown, and why.
    pub remarks: Vec<String>,
    pub passages: Vec<Passage>,
}

/// Whole lines, in their order.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Passage {
    Same { same: String },
    Changed { sent: String, got: String },
}

pub fn compare(edit: &Edit, originals: &Originals) -> Comparison {
    let mut comparison = Comparison::default();
    let mut own_ids = edit.origin.iter().flat_map(|origin| origin.originals.clone());
    match &edit.change {
        Change::Trimmed { parts, .. } => {
            for recipe in parts.iter().flatten() {
                comparison.add_recipe(recipe, own_ids.next(), originals);
            }
        }
        Change::Cleared(recipe) => comparison.add_recipe(recipe, own_ids.next(), originals),
        Change::ClearedByProvider => {
            comparison.add_replacement(own_ids.next(), "", originals);
            comparison.remark("The provider put a short placeholder of its own in its place.");
        }
        Change::Pointer { text, .. } => {
            comparison.add_texts("", text);
            comparison.remark("The agent sent the same text as before. It is not stored, as the model still has it.");
        }
        Change::Note { text, carry, declare, .. } => {
            comparison.add_texts("", text);
            comparison.remark_on_repeats(carry.len() + declare.len());
        }
        Change::Summary(summaries) => {
            let text = summaries.join("\n\n");
            comparison.add_replacement(own_ids.next().or(last_id_in(&text)), &text, originals);
        }
        Change::SignedSummary(block) => {
            let summary = Document::parse(block.as_bytes())
                .ok()
                .and_then(|block| block.root().get("content").string());
            comparison.add_replacement(own_ids.next(), &summary.unwrap_or_default(), originals);
        }
        Change::Compacted { text, carry, .. } => {
            comparison.add_replacement(own_ids.next().or(last_id_in(text)), text, originals);
            comparison.remark("The model also got OpenAI's summary, which is encrypted.");
            comparison.remark_on_repeats(carry.len());
        }
        Change::ThinkingCleared | Change::Omitted => comparison.remark("Thinking is never stored."),
        Change::Restored { .. } | Change::Recalled { .. } => {
            comparison.remark("The text is taken from the agent's own request each time, and is not stored again.");
        }
        Change::Whole | Change::Returned => {}
    }
    comparison
}

impl Comparison {
    fn remark(&mut self, text: &str) {
        if !self.remarks.iter().any(|said| said == text) {
            self.remarks.push(text.to_owned());
        }
    }

    fn remark_on_repeats(&mut self, items: usize) {
        if items > 0 {
            self.remark(&format!(
                "With it, the model got {} again, word for word.",
                counted(items as u64, "earlier item")
            ));
        }
    }

    fn read(&mut self, id: Option<String>, originals: &Originals) -> Option<String> {
        let Some(id) = id else {
            self.remark("The edit does not name its original.");
            return None;
        };
        let original = originals.read(&id).ok();
        if original.is_none() {
            self.has_expired = true;
            self.remark(EXPIRED);
        }
        original
    }

    fn add_replacement(&mut self, id: Option<String>, got: &str, originals: &Originals) {
        let sent = self.read(id, originals).unwrap_or_default();
        if !sent.is_empty() || !got.is_empty() {
            self.passages.push(Passage::Changed { sent, got: got.to_owned() });
        }
    }

    fn add_recipe(&mut self, recipe: &Recipe, id: Option<String>, originals: &Originals) {
        let own_words = recipe.render("");
        if own_words.is_empty() {
            return self
                .remark("Only the white space in its JSON was removed, so no original is stored.");
        }
        // A marker names the output inside a JSON string, to which the recipe does not apply.
        let is_in_json = own_words.ends_with(r"]\n");
        let readable = |text: &str| {
            if is_in_json { unescape(text.as_bytes()).into_owned() } else { text.to_owned() }
        };
        let id = id.or_else(|| last_id_in(&own_words).filter(|_| !is_in_json));
        match self.read(id, originals) {
            Some(original) => {
                self.add_texts(&readable(&original), &readable(&recipe.render(&original)))
            }
            None => self.add_texts("", &readable(&own_words)),
        }
    }

    fn add_texts(&mut self, sent: &str, got: &str) {
        let lines = |text| Vec::from_iter(str::split_inclusive(text, '\n'));
        let (sent, got) = (lines(sent), lines(got));
        for change in TextDiff::configure().timeout(COMPARING_TIME).diff_slices(&sent, &got).ops() {
            let sent = sent[change.old_range()].concat();
            self.passages.push(match change.tag() {
                DiffTag::Equal => Passage::Same { same: sent },
                _ => Passage::Changed { sent, got: got[change.new_range()].concat() },
            });
        }
    }
}

/// For the edits of release 0.1.0, which name their originals only in their own words.
fn last_id_in(text: &str) -> Option<String> {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?:bursar expand |bursar-output/|originals/)([0-9a-f]{12})")
            .expect("valid pattern")
    });
    ID.captures_iter(text).last().map(|found| found[1].to_owned())
}
