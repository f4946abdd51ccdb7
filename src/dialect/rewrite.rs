//! Splices a plan into the request's own bytes.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use super::Dialect;
use crate::digest::Digest;
use crate::json::{Splices, Value, quote};
use crate::memo::Memo;
use crate::planner::{
    Change, Edit, Mark, Part, Plan, Scheme, Slot, View, is_irreplaceable, provider_spares,
};
use crate::transcript::{Item, Kind, Lifetime, Transcript};

pub const CLEARING_BETA: &str = "context-management-2025-06-27";
pub const COMPACTION_BETA: &str = "compact-2026-09-04";

type Strings = Arc<[Option<Bytes>]>;

#[derive(Default)]
pub struct Rewritten {
    pub splices: Splices,
    /// What `anthropic-beta` must list.
    pub betas: Vec<&'static str>,
}

pub struct Rewriter<'a> {
    pub dialect: Dialect,
    pub root: Value<'a>,
    pub transcript: &'a Transcript<'a>,
    pub view: &'a View,
}

impl Rewriter<'_> {
    /// All of a plan: its content edits, the provider's clearing, markers and cache key.
    pub fn apply(&self, plan: &Plan, scheme: Scheme, spare_tools: &[String]) -> Rewritten {
        let mut added = vec![String::new(); self.transcript.items.len()];
        let mut lengthened = Vec::new();
        for mark in &plan.marks {
            let block = plan.blocks[mark.block];
            if mark.ours && block.part == Part::Item {
                added[block.item] = marker_member(scheme, mark);
            } else if mark.lifetime == Lifetime::Long && scheme == Scheme::Markers {
                let item = &self.transcript.items[block.item];
                let nested = item.node.get("content").items().map(|part| part.get("cache_control"));
                let automatic =
                    (mark.block + 1 == plan.blocks.len()).then(|| self.root.get("cache_control"));
                lengthened.extend(nested.chain([item.node.get("cache_control")]).chain(automatic));
            }
        }
        let mut rewritten = self.replay(&added, spare_tools, plan.cache_key.as_deref());
        lengthened.sort_by_key(|marker| marker.span().start);
        lengthened.dedup_by_key(|marker| marker.span().start);
        for marker in lengthened
            .into_iter()
            .filter(|marker| marker.is_object() && !marker.get("ttl").is("1h"))
        {
            rewritten.splices.set(marker, "ttl", "\"1h\"");
        }
        rewritten
    }

    /// All that must be the same as in earlier requests, with `markers` as for [`Self::content`].
    pub fn replay(
        &self,
        markers: &[String],
        spare_tools: &[String],
        cache_key: Option<&str>,
    ) -> Rewritten {
        let mut rewritten = self.content(markers);
        self.ask_provider_to_clear(spare_tools, &mut rewritten);
        if let Some(key) = cache_key {
            rewritten.splices.set(self.root, "prompt_cache_key", &quote(key));
        }
        rewritten
    }

    /// The edits to the history itself. `markers` holds a member to add to each item, or "".
    pub fn content(&self, markers: &[String]) -> Rewritten {
        let mut rewritten = Rewritten::default();
        let splices = &mut rewritten.splices;
        for (at, item) in self.transcript.items.iter().enumerate() {
            if let Some(edit) = self.view.rewording(at) {
                for (text, new) in item.texts.iter().zip(self.new_strings(at, edit).iter()) {
                    new.iter().for_each(|new| splices.replace(*text, new.clone()));
                }
            }
            let marker = markers.get(at).map_or("", String::as_str);
            let note = self.view.note(self.transcript, at).map(|note| self.text_part(&note));
            if !marker.is_empty() || note.is_some() {
                self.attach(item, marker, note, splices);
            }
        }
        self.omit_thinking(splices);
        if let Some(summary) = self.view.summary() {
            let first_kept = self.view.first_kept();
            let opening = match summary {
                Change::SignedSummary(block) => {
                    rewritten.betas.push(COMPACTION_BETA);
                    format!(r#"{{"role":"assistant","content":[{block}]}}"#)
                }
                Change::Summary(texts) => self.own_summary(first_kept, texts),
                _ => return rewritten,
            };
            let replaced = self.dialect.messages(self.root).first().span().start
                ..self.transcript.items[first_kept].message.span().start;
            splices.replace_range(replaced, opening + ",");
        }
        rewritten
    }

    /// An item's new texts as JSON. They are remembered, since each later request needs them again.
    fn new_strings(&self, at: usize, edit: &Arc<Edit>) -> Strings {
        // Holding the edit keeps its address from being another's.
        static MEMO: Memo<(Arc<Edit>, Strings)> = Memo::new(1536 << 10, |(_, strings)| {
            strings.iter().flatten().map(|string| 2 * size_of::<Edit>() + string.len()).sum()
        });
        let render = || {
            let texts = self.view.new_texts(self.transcript, at).into_iter();
            let json = |text: String| Bytes::copy_from_slice(quote(&text).as_bytes());
            (edit.clone(), texts.map(|text| text.map(json)).collect())
        };
        MEMO.get(edit.place.and(Digest(Arc::as_ptr(edit).addr() as u64)), render).1
    }

    fn text_type(&self) -> &'static str {
        if self.dialect == Dialect::Responses { "input_text" } else { "text" }
    }

    fn text_part(&self, text: &str) -> String {
        match self.dialect {
            Dialect::Gemini => json!({"text": text}),
            _ => json!({"type": self.text_type(), "text": text}),
        }
        .to_string()
    }

    /// Adds a marker to an item and a part after it. Content that is a string becomes a list for that.
    fn attach(&self, item: &Item, marker: &str, note: Option<String>, splices: &mut Splices) {
        let string = [item.marker_target, item.node].into_iter().find(|value| value.is_string());
        if let Some(string) = string {
            let members = if marker.is_empty() { String::new() } else { format!(",{marker}") };
            let parts = note.map_or(String::new(), |note| format!(",{note}"));
            splices.wrap(
                string,
                &format!(r#"[{{"type":"{}","text":"#, self.text_type()),
                &format!("{members}}}{parts}]"),
            );
            return;
        }
        if !marker.is_empty() {
            // A member that is there as `null` must be replaced, not repeated.
            let (key, value) = marker.split_once(':').unwrap_or_default();
            splices.set(item.marker_target, key.trim_matches('"'), value);
        }
        note.inspect(|note| splices.wrap(item.node, "", &format!(",{note}")));
    }

    fn omit_thinking(&self, splices: &mut Splices) {
        let items = self.transcript.items.iter().enumerate();
        let omitted: Vec<&Item> = items
            .filter(|(at, _)| self.view.change(*at, Slot::Removal) == Some(&Change::Omitted))
            .map(|(_, item)| item)
            .collect();
        for turn in omitted.chunk_by(|one, next| one.message.span() == next.message.span()) {
            let (message, is_omitted) = (turn[0].message, |block: Value| {
                turn.iter().any(|item| item.node.span() == block.span())
            });
            match self.dialect {
                Dialect::Chat => splices.remove_members(
                    message,
                    &["reasoning_details", "reasoning_content", "thinking_blocks"],
                ),
                _ if message.get("content").items().all(is_omitted) => {
                    splices.replace(message.get("content"), format!("[{}]", self.text_part("-")))
                }
                _ => splices.remove_items(message.get("content"), is_omitted),
            }
        }
    }

    /// The messages that stand for the old turns: the user's words and the instructions as they
    /// were, and then the summaries.
    fn own_summary(&self, first_kept: usize, summaries: &[String]) -> String {
        let raw = |value: Value| String::from_utf8_lossy(value.raw()).into_owned();
        let old =
            || self.transcript.items[..first_kept].iter().filter(|item| item.message.exists());
        let words = old().filter(|item| !item.by_model && item.kind != Kind::Result);
        let answers = old().filter(|item| item.kind == Kind::Result && is_irreplaceable(item));
        let answers = answers.map(|item| {
            format!("[bursar: an earlier result of {}, word for word]\n{}", item.name, item.text())
        });
        let ours = answers.chain(summaries.iter().cloned());
        if matches!(self.dialect, Dialect::Chat | Dialect::Responses) {
            let mut messages: Vec<Value> = words.map(|item| item.message).collect();
            messages.dedup_by_key(|message| message.span());
            let summary = json!({"role": "user", "content": ours.collect::<Vec<_>>().join("\n\n")});
            return messages
                .into_iter()
                .map(raw)
                .chain([summary.to_string()])
                .collect::<Vec<_>>()
                .join(",");
        }
        // These two want the roles to alternate, so everything joins one message.
        let part = |item: &Item| {
            if item.node.is_string() { self.text_part(&item.text()) } else { raw(item.node) }
        };
        let parts: Vec<String> =
            words.map(part).chain(ours.map(|text| self.text_part(&text))).collect();
        let key = if self.dialect == Dialect::Gemini { "parts" } else { "content" };
        format!(r#"{{"role":"user","{key}":[{}]}}"#, parts.join(","))
    }

    /// A trigger that always fires, and a `keep` that grows with each call, hold the provider's
    /// boundary still, so that the cache survives until the planner moves it.
    fn ask_provider_to_clear(&self, spare_tools: &[String], rewritten: &mut Rewritten) {
        let items = &self.transcript.items;
        let visible = self.view.first_kept()..items.len();
        let cleared = visible.clone().filter(|&at| self.view.cleared_by_provider(at));
        let Some(boundary) = cleared.clone().filter_map(|at| items[at].call).max() else { return };
        let keep = items[boundary + 1..].iter().filter(|item| item.kind == Kind::Call).count();
        // Settings may have changed since, but what was cleared stays cleared and what stayed stays.
        let mut once_cleared: BTreeSet<&str> = BTreeSet::new();
        once_cleared.extend(cleared.map(|at| &*items[at].name));
        let calls = items[visible].iter().filter(|item| item.kind == Kind::Call);
        let is_old = |call: &Item| call.turn <= items[boundary].turn;
        let spared: BTreeSet<&str> = calls
            .filter(|call| {
                !once_cleared.contains(&*call.name)
                    && (is_old(call) || provider_spares(call, spare_tools))
            })
            .map(|call| &*call.name)
            .collect();
        let mut edit = json!({
            "type": "clear_tool_uses_20250919",
            "trigger": {"type": "tool_uses", "value": 1},
            "keep": {"type": "tool_uses", "value": keep},
        });
        if !spared.is_empty() {
            edit["exclude_tools"] = json!(spared);
        }

        let (splices, edits) =
            (&mut rewritten.splices, self.root.get("context_management").get("edits"));
        // The clearing of thinking must come first, and a compaction last.
        match edits.items().find(|edit| !edit.get("type").text().starts_with("clear_thinking")) {
            Some(later) => splices.wrap(later, &format!("{edit},"), ""),
            None if edits.is_array() => splices.push(edits, &edit.to_string()),
            None => {
                splices.set_within(self.root, "context_management", "edits", &format!("[{edit}]"))
            }
        }
        rewritten.betas.push(CLEARING_BETA);
    }
}

fn marker_member(scheme: Scheme, mark: &Mark) -> String {
    match (scheme, mark.lifetime) {
        (Scheme::Breakpoints, Lifetime::Short) => {
            r#""prompt_cache_breakpoint":{"mode":"explicit"}"#
        }
        (Scheme::Breakpoints, Lifetime::Long) => {
            r#""prompt_cache_breakpoint":{"mode":"explicit","ttl":"12h"}"#
        }
        (_, Lifetime::Short) => r#""cache_control":{"type":"ephemeral"}"#,
        (_, Lifetime::Long) => r#""cache_control":{"type":"ephemeral","ttl":"1h"}"#,
    }
    .to_owned()
}
