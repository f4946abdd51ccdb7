//! Codex's rollouts: a line for each item of the Responses API, and up to two with each call's usage.

use super::call::{Keys, LoggedCall, LoggedCaller, key_within};
use super::chain::{Block, Chain, Sink};
use super::fields::{count_in, time_of, title_in, update};
use crate::agents::{Agent, Title, TitleOrigin};
use crate::dialect::Dialect;
use crate::digest::Digest;
use crate::json::Value;
use crate::pricing::{Tokens, Usage, tier_named};
use crate::time::Millis;
use crate::transcript::Kind;

/// A fork stamps what it copies with its own start. No answer of a model comes as soon as this.
const COPYING_TIME: Millis = 500;

/// Usage as Codex counts it, for one call or summed.
#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    /// With the two that follow.
    prompt: u64,
    cache_read: u64,
    cache_write: u64,
    /// With the reasoning.
    output: u64,
    reasoning: u64,
}

impl Counts {
    fn read(usage: Value) -> Option<Self> {
        usage.is_object().then(|| Self {
            prompt: count_in(usage, "input_tokens"),
            cache_read: count_in(usage, "cached_input_tokens"),
            cache_write: count_in(usage, "cache_write_input_tokens"),
            output: count_in(usage, "output_tokens"),
            reasoning: count_in(usage, "reasoning_output_tokens"),
        })
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            prompt: self.prompt.saturating_sub(earlier.prompt),
            cache_read: self.cache_read.saturating_sub(earlier.cache_read),
            cache_write: self.cache_write.saturating_sub(earlier.cache_write),
            output: self.output.saturating_sub(earlier.output),
            reasoning: self.reasoning.saturating_sub(earlier.reasoning),
        }
    }

    fn tokens(self) -> Tokens {
        let cache_read = self.cache_read.min(self.prompt);
        let cache_write = self.cache_write.min(self.prompt - cache_read);
        let input = self.prompt - cache_read - cache_write;
        Tokens { input, cache_read, cache_write, cache_write_long: 0, output: self.output }
    }

    fn digest(self) -> Digest {
        [self.prompt, self.cache_read, self.output]
            .map(Digest)
            .into_iter()
            .fold(Digest(0), Digest::and)
    }
}

/// The two lines that may tell of one call.
#[derive(Clone, Copy, PartialEq)]
enum Report {
    Record,
    TokenCount,
}

/// Whose lines are being read.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Own,
    Parent,
    /// This is a fork, and no line has named a thread yet.
    Unclear,
}

pub struct Reader<K> {
    caller: LoggedCaller,
    thread: String,
    /// `None` until the line that names the thread.
    created: Option<Millis>,
    ancestors: Vec<String>,
    owner: Owner,
    now: Millis,
    model: String,
    tier: Option<String>,
    total: Counts,
    /// How often the total has started again or was left out, which keeps equal calls apart.
    restarts: u64,
    /// The open step's call has had this line, and not the other.
    reported_by: Option<Report>,
    has_title: bool,
    chain: Chain<K>,
}

impl<K: Clone> Reader<K> {
    /// `tier` is that of Codex's settings.
    pub fn new(name: &str, now: Millis, tier: Option<String>) -> Self {
        Self {
            caller: LoggedCaller::new(Agent::Codex, "openai", name),
            thread: name.to_owned(),
            created: None,
            ancestors: Vec::new(),
            owner: Owner::Own,
            now,
            model: String::new(),
            tier,
            total: Counts::default(),
            restarts: 0,
            reported_by: None,
            has_title: false,
            chain: Chain::new(Digest::default()),
        }
    }

    pub fn read(&mut self, line: Value, sink: &mut impl Sink<Kept = K>) {
        let payload = line.get("payload");
        let kind = line.get("type");
        let kind = if kind.is("event_msg") { payload.get("type") } else { kind };
        let read = match &*kind.text() {
            "session_meta" => Self::read_meta,
            "turn_context" => return update(&mut self.model, payload.get("model")),
            "thread_settings_applied" => return self.read_settings(payload),
            "thread_name_updated" => return read_name(payload.get("thread_id"), payload, sink),
            "response_item" if payload.is_object() => Self::read_item,
            "token_usage_record" => Self::read_record,
            "token_count" => Self::read_token_count,
            "compacted" => Self::read_compaction,
            _ => return,
        };
        self.now = time_of(line.get("timestamp")).unwrap_or(self.now);
        read(self, payload, sink);
    }

    pub fn finish(mut self, sink: &mut impl Sink<Kept = K>) {
        self.chain.close(sink);
    }

    fn read_meta(&mut self, meta: Value, sink: &mut impl Sink<Kept = K>) {
        // A fork goes on with its ancestors' own first lines.
        if self.created.is_some() {
            return self.ancestors.extend(meta.get("id").string().filter(|id| *id != self.thread));
        }
        self.created = Some(self.now);
        update(&mut self.thread, meta.get("id"));
        let spawned = meta.get("source").get("subagent").get("thread_spawn");
        let parent = meta.get("parent_thread_id").or(spawned.get("parent_thread_id"));
        self.ancestors.extend(meta.get("forked_from_id").or(parent).string());
        if !self.ancestors.is_empty() {
            self.owner = Owner::Unclear;
        }

        let caller = &mut self.caller;
        let root = meta.get("session_id").string().filter(|root| *root != self.thread);
        caller.session = root.or(parent.string()).unwrap_or(self.thread.clone());
        if caller.session != self.thread || meta.get("source").get("subagent").exists() {
            caller.subagent.clone_from(&self.thread);
        }
        update(&mut caller.folder, meta.get("cwd"));
        update(&mut caller.branch, meta.get("git").get("branch"));
        let instructions = meta.get("base_instructions").get("text").or(meta.get("instructions"));
        if instructions.is_string() {
            self.chain.preamble = vec![keep(sink, Kind::System, instructions)];
        }
    }

    fn read_settings(&mut self, event: Value) {
        self.note_owner(event.get("thread_id"));
        let settings = event.get("thread_settings");
        update(&mut self.model, settings.get("model"));
        if settings.get("service_tier").is_written() {
            self.tier = tier_named(&settings.get("service_tier").text());
        }
    }

    fn note_owner(&mut self, thread: Value) {
        if self.owner != Owner::Own && thread.exists() {
            self.owner = if thread.text() == self.thread { Owner::Own } else { Owner::Parent };
        }
    }

    fn is_inherited(&self) -> bool {
        let is_being_copied = self.now <= self.created.unwrap_or(0) + COPYING_TIME;
        self.owner == Owner::Parent || (self.owner == Owner::Unclear && is_being_copied)
    }

    fn read_item(&mut self, item: Value, sink: &mut impl Sink<Kept = K>) {
        let kind = item.get("type").text();
        let role = item.get("role");
        if kind == "reasoning" || kind.ends_with("_call") || role.is("assistant") {
            return self.add_answer(item, sink);
        }
        // Where the tools are an item, so are the instructions.
        if kind == "additional_tools" {
            self.chain.preamble.clear();
        }
        let may_give_title = !self.has_title && role.is("user") && self.caller.subagent.is_empty();
        if may_give_title && let Some(title) = title_in(item.get("content")) {
            self.has_title = true;
            sink.title(&self.caller.session, title);
        }
        self.chain.add_input(keep(sink, Kind::Prompt, item), self.now);
    }

    fn add_answer(&mut self, item: Value, sink: &mut impl Sink<Kept = K>) {
        // Early versions log the usage before the answer.
        let takes_more = self.chain.open.as_ref().is_some_and(|step| {
            let is_over = step.call.is_some() && !step.answer.is_empty();
            !is_over && !self.chain.has_input()
        });
        if !takes_more {
            self.open_step(sink);
        }
        let kept = keep(sink, Kind::Answer, item);
        if let Some(step) = &mut self.chain.open {
            step.answer.push(kept);
        }
    }

    fn open_step(&mut self, sink: &mut impl Sink<Kept = K>) {
        self.chain.next_step(self.now, sink).is_inherited = self.is_inherited();
        self.reported_by = None;
    }

    fn read_compaction(&mut self, compacted: Value, sink: &mut impl Sink<Kept = K>) {
        self.chain.restart(sink);
        for item in compacted.get("replacement_history").items() {
            if !item.get("role").is("assistant") {
                self.chain.add_input(keep(sink, Kind::Prompt, item), self.now);
            }
        }
    }

    /// A compaction by the provider has this line alone.
    fn read_record(&mut self, record: Value, sink: &mut impl Sink<Kept = K>) {
        self.note_owner(record.get("thread_id"));
        let Some(counts) = Counts::read(record.get("usage")) else { return };
        let response = record.get("response_id").text();
        let keys = Keys::new(key_in_thread(&self.thread, Digest::of(&*response)));
        let mut call = self.call(counts, keys);
        call.answer = Some(Digest::of(&*response));
        update(&mut call.model, record.get("model"));
        self.add_call(call, Report::Record, sink);
    }

    fn read_token_count(&mut self, event: Value, sink: &mut impl Sink<Kept = K>) {
        let limits = event.get("rate_limits");
        self.caller.subscription |= limits.get("plan_type").or(limits.get("primary")).exists();
        let Some(counts) = self.advance_total(event.get("info")) else { return };
        let position = self.total.digest().and(counts.digest()).and(Digest(self.restarts));
        let key_in = |thread: &String| key_in_thread(thread, position);
        let mut keys = Keys::new(key_in(&self.thread));
        if self.owner == Owner::Unclear {
            keys.originals = self.ancestors.iter().map(key_in).collect();
            keys.copied_at = self.created.unwrap_or(self.now);
        }
        self.add_call(self.call(counts, keys), Report::TokenCount, sink);
    }

    /// Returns the new call's usage. An event may only repeat the one before it.
    fn advance_total(&mut self, info: Value) -> Option<Counts> {
        let last = Counts::read(info.get("last_token_usage"));
        let Some(total) = Counts::read(info.get("total_token_usage")) else {
            self.restarts += u64::from(last.is_some());
            return last;
        };
        let mut before = std::mem::replace(&mut self.total, total);
        if total == before {
            return None;
        }
        if total.prompt < before.prompt {
            self.restarts += 1;
            before = Counts::default();
        }
        Some(last.unwrap_or(total.since(before)))
    }

    fn call(&self, counts: Counts, keys: Keys) -> LoggedCall {
        let tier = self.tier.clone();
        let usage = Usage { reasoning: counts.reasoning, tier, ..counts.tokens().into() };
        let call = LoggedCall::new(keys, self.caller.clone(), self.model.clone(), usage);
        LoggedCall { at: self.now, ..call }
    }

    fn add_call(&mut self, call: LoggedCall, report: Report, sink: &mut impl Sink<Kept = K>) {
        if call.usage.tokens.total() == 0 {
            return;
        }
        let has_had_other_line = self.reported_by.is_some_and(|earlier| earlier != report);
        if let Some(open) = self.chain.open.as_mut().and_then(|step| step.call.as_mut()) {
            if has_had_other_line && open.usage.tokens == call.usage.tokens {
                self.reported_by = None;
                return merge(open, call, report);
            }
            self.open_step(sink);
        } else if self.chain.open.is_none() {
            self.open_step(sink);
        }
        self.reported_by = Some(report);
        let is_inherited = self.is_inherited();
        if let Some(step) = &mut self.chain.open {
            step.is_inherited = is_inherited;
            step.call = Some(call);
        }
    }
}

/// Adds what the second line about a call says of it.
fn merge(call: &mut LoggedCall, second: LoggedCall, report: Report) {
    call.caller.subscription |= second.caller.subscription;
    match report {
        Report::Record => call.answer = second.answer,
        Report::TokenCount => call.keys.for_copies = Some(second.keys.own),
    }
}

/// From an event, or from a line of `session_index.jsonl`.
pub fn read_name(thread: Value, naming: Value, sink: &mut impl Sink) {
    if let Some(title) = Title::new(TitleOrigin::Agent, &naming.get("thread_name").text()) {
        sink.title(&thread.text(), title);
    }
}

fn key_in_thread(thread: &str, call: Digest) -> Digest {
    key_within(Digest::of_all(&["codex", thread]), call)
}

fn keep<S: Sink>(sink: &mut S, side: Kind, json: Value) -> S::Kept {
    sink.keep(Block { dialect: Dialect::Responses, side, json })
}
