//! Splices a plan into the request's own bytes.

use std::sync::Arc;

use bytes::Bytes;

use super::anthropic::compaction;
use super::common::own_request::{SummaryPrompt, SummaryRequest};
use super::common::rewritten::{EditedRequest, Rewritten};
use super::markers::{AddedMarker, Marker, added_markers, lengthen_agents_markers};
use super::registry::Dialect;
use super::responses::compaction::{ask_for_compaction, put_compaction};
use super::wire_format::WireFormat;
use crate::digest::Digest;
use crate::json::{Splices, Value, quote};
use crate::memo::Memo;
use crate::planner::{
    Author, Change, Edit, Plan, ProviderClearing, Scheme, SummaryJob, Tier, View, is_irreplaceable,
};
use crate::transcript::{Item, Kind, Transcript};

const MEMO_BYTES: usize = 1536 << 10;

/// What we have added to a request that decides which of OpenAI's caches it reads.
#[derive(Clone, Copy)]
pub struct CacheChoice<'a> {
    pub key: Option<&'a str>,
    pub tier: Tier,
}

pub struct Rewriter<'a> {
    format: &'static dyn WireFormat,
    request: EditedRequest<'a>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        dialect: Dialect,
        root: Value<'a>,
        transcript: &'a Transcript<'a>,
        view: &'a View,
    ) -> Self {
        Self { format: dialect.format(), request: EditedRequest { root, transcript, view } }
    }

    /// All of a plan: its content edits, the provider's clearing, markers and cache key.
    pub fn apply(&self, plan: &Plan, scheme: Scheme) -> Rewritten {
        let mut rewritten = self.history(&added_markers(plan, scheme));
        let clearing = plan.forecast.provider_clearing.as_ref();
        self.add_cache_settings(clearing, plan.cache_key.as_deref(), &mut rewritten);
        if scheme == Scheme::Markers {
            let EditedRequest { root, transcript, .. } = self.request;
            lengthen_agents_markers(plan, root, transcript, &mut rewritten.splices);
        }
        self.format.place_betas(self.request.root, &mut rewritten);
        rewritten
    }

    /// Only what must be the same as in earlier requests.
    pub fn replay(
        &self,
        clearing: Option<&ProviderClearing>,
        cache_key: Option<&str>,
    ) -> Rewritten {
        let mut rewritten = self.history(&[]);
        self.add_cache_settings(clearing, cache_key, &mut rewritten);
        self.format.place_betas(self.request.root, &mut rewritten);
        rewritten
    }

    /// `body` and `path` are the agent's request; `model` writes the summary unless the provider does.
    pub fn summary_request(
        &self,
        job: &SummaryJob,
        cache: CacheChoice,
        body: &[u8],
        path: &str,
        model: &str,
        by_openai: bool,
    ) -> SummaryRequest {
        let EditedRequest { root: agent_request, transcript, .. } = self.request;
        let agent_model = &transcript.model;
        let path = &self.format.unstreamed_path(path);
        if let Some(material) = &job.material {
            let prompt = SummaryPrompt {
                model,
                material,
                agent_model,
                agent_path: path,
                agent_request,
                by_openai,
            };
            return self.format.summary_request(&prompt);
        }
        // The old messages go exactly as they went up, since the thinking after them is bound to that form.
        let mut rewritten = self.history(&[]);
        if job.author == Author::OpenAi {
            ask_for_compaction(&self.request, job.first_kept, &mut rewritten.splices);
            self.add_cache_settings(None, cache.key, &mut rewritten);
            if cache.tier == Tier::Flex {
                self.format.ask_for_flex(agent_request, &mut rewritten.splices);
            }
        } else {
            compaction::ask_for_signed_summary(&self.request, job.first_kept, &mut rewritten);
        }
        self.format.place_betas(agent_request, &mut rewritten);
        SummaryRequest {
            model: agent_model.clone(),
            path: path.to_owned(),
            body: rewritten.splices.apply(body),
            betas: rewritten.betas,
        }
    }

    /// What lies outside the messages, and would lose the cache if it came and went.
    fn add_cache_settings(
        &self,
        clearing: Option<&ProviderClearing>,
        cache_key: Option<&str>,
        rewritten: &mut Rewritten,
    ) {
        if let Some(clearing) = clearing {
            self.format.ask_to_clear(self.request.root, clearing, rewritten);
        }
        if let Some(key) = cache_key {
            rewritten.splices.set(self.request.root, "prompt_cache_key", &quote(key));
        }
    }

    /// The edits to the history itself.
    fn history(&self, markers: &[AddedMarker]) -> Rewritten {
        let EditedRequest { transcript, view, .. } = self.request;
        let mut rewritten = Rewritten::default();
        for (index, item) in transcript.items.iter().enumerate() {
            if let Some(edit) = view.rewording(index) {
                self.reword(index, edit, &mut rewritten.splices);
            }
            if view.is_replaced_by_recall(index) {
                self.format.mark_as_success(item, &mut rewritten.splices);
            }
            let marker = markers.iter().find(|added| added.item == index).map(|added| added.marker);
            let note = view.note(transcript, index);
            if marker.is_some() || note.is_some() {
                self.add_to_item(item, marker, note, &mut rewritten.splices);
                self.declare_again(index, &mut rewritten.splices);
            }
        }
        self.omit_thinking(&mut rewritten.splices);
        self.replace_summarised_turns(&mut rewritten);
        rewritten
    }

    /// An item's new strings are remembered, since each later request needs them again.
    fn reword(&self, index: usize, edit: &Arc<Edit>, splices: &mut Splices) {
        static MEMO: Memo<Rewording> = Memo::new(MEMO_BYTES, Rewording::bytes);
        let EditedRequest { transcript, view, .. } = self.request;
        // Comparing edits would cost as much as rendering them, so an edit goes by its address.
        let key = edit.place.and(Digest(Arc::as_ptr(edit).addr() as u64));
        let rewording = MEMO.get(key, || Rewording::new(edit, view.new_texts(transcript, index)));
        for (old, new) in transcript.items[index].texts.iter().zip(rewording.strings.iter()) {
            if let Some(new) = new {
                splices.replace(*old, new.clone());
            }
        }
    }

    /// Adds a marker to an item and a note after it. Content that is a string becomes a list for that.
    fn add_to_item(
        &self,
        item: &Item,
        marker: Option<Marker>,
        note: Option<String>,
        splices: &mut Splices,
    ) {
        let note = note.map(|note| format!(",{}", self.format.text_part(&note)));
        let string = [item.marker_target, item.node].into_iter().find(|value| value.is_string());
        if let Some(string) = string {
            // "text" becomes [{"type":"text","text":"text",MARKER},NOTE]
            let before = format!(r#"[{{"type":"{}","text":"#, self.format.text_type());
            let marker = marker.map(|Marker { key, json }| format!(r#","{key}":{json}"#));
            let after = [&marker.unwrap_or_default(), "}", &note.unwrap_or_default(), "]"].concat();
            splices.wrap(string, &before, &after);
            return;
        }
        if let Some(Marker { key, json }) = marker {
            splices.set(item.marker_target, key, json);
        }
        if let Some(note) = note {
            // A result that is a whole message takes the note among its own parts.
            let is_whole_message = item.node.span() == item.message.span();
            let last_part = if is_whole_message { item.marker_target } else { item.node };
            splices.wrap(last_part, "", &note);
        }
    }

    /// Puts the system messages that a signed summary has ended after the item's own message.
    fn declare_again(&self, index: usize, splices: &mut Splices) {
        let EditedRequest { transcript, view, .. } = self.request;
        let texts = view.declared(transcript, index);
        if !texts.is_empty() {
            let parts: Vec<String> = texts.iter().map(|text| self.format.text_part(text)).collect();
            let message = format!(r#",{{"role":"system","content":[{}]}}"#, parts.join(","));
            splices.wrap(transcript.items[index].message, "", &message);
        }
    }

    fn omit_thinking(&self, splices: &mut Splices) {
        let EditedRequest { root, transcript, view } = self.request;
        let omitted =
            (view.first_kept()..transcript.items.len()).filter(|&index| view.omitted(index));
        let omitted: Vec<&Item> = omitted.map(|index| &transcript.items[index]).collect();
        for thinking in omitted.chunk_by(|one, next| one.message.span() == next.message.span()) {
            self.format.omit_thinking(root, thinking[0].message, thinking, splices);
        }
    }

    fn replace_summarised_turns(&self, rewritten: &mut Rewritten) {
        let EditedRequest { root, transcript, view } = self.request;
        let opening = match view.summary() {
            Some(Change::SignedSummary(block)) => {
                compaction::signed_summary(root, block, rewritten)
            }
            Some(Change::Summary(summaries)) => self.own_summary(summaries),
            Some(Change::Compacted { item, text, .. }) => {
                return put_compaction(&self.request, item, text, &mut rewritten.splices);
            }
            _ => return,
        };
        let start = self.format.messages(root).first().span().start;
        let end = transcript.items[view.first_kept()].message.span().start;
        rewritten.splices.replace_range(start..end, opening + ",");
    }

    /// The messages that stand for the old turns: the user's words and the instructions as they
    /// were, and then the summaries.
    fn own_summary(&self, summaries: &[String]) -> String {
        let EditedRequest { transcript, view, .. } = self.request;
        let mut kept = Vec::new();
        let mut texts = Vec::new();
        for item in
            transcript.items[..view.first_kept()].iter().filter(|item| item.message.exists())
        {
            if item.kind != Kind::Result && !item.by_model {
                kept.push(item);
            } else if item.kind == Kind::Result && is_irreplaceable(item) {
                let heading =
                    format!("[bursar: an earlier result of {}, word for word]", item.name);
                texts.push(format!("{heading}\n{}", item.text()));
            }
        }
        texts.extend_from_slice(summaries);
        self.format.summary_messages(&kept, &texts)
    }
}

/// An item's new texts as JSON strings, or `None` where the agent's bytes stay.
#[derive(Clone)]
struct Rewording {
    /// While it is held, no other edit can take its address.
    _edit: Arc<Edit>,
    strings: Arc<[Option<Bytes>]>,
}

impl Rewording {
    fn new(edit: &Arc<Edit>, texts: Vec<Option<String>>) -> Self {
        let as_json = |text: String| Bytes::copy_from_slice(quote(&text).as_bytes());
        let strings = texts.into_iter().map(|text| text.map(as_json)).collect();
        Self { _edit: edit.clone(), strings }
    }

    fn bytes(&self) -> usize {
        self.strings.iter().flatten().map(|string| 2 * size_of::<Edit>() + string.len()).sum()
    }
}
