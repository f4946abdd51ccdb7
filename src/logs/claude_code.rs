//! Claude Code's logs: a line for each user message, and one for each block of an answer.

use std::collections::{BTreeMap, HashSet};

use super::blocks;
use super::call::{Keys, LoggedCall, LoggedCaller, key_within};
use super::chain::{Chain, Sink};
use super::fields::{stated_cost, time_of, title_in, update};
use crate::agents::{Agent, Title, TitleOrigin, branch_name};
use crate::dialect::{self, parts};
use crate::digest::{Digest, DigestMap};
use crate::json::Value;
use crate::time::Millis;
use crate::transcript::Kind;

/// The name of a sub-agent in the logs that give it none.
const UNNAMED_SUBAGENT: &str = "sidechain";

pub struct Reader<K> {
    caller: LoggedCaller,
    /// The latest time that a line has given.
    now: Millis,
    /// By sub-agent. The main agent's comes first, as its name is empty.
    chains: BTreeMap<String, Chain<K>>,
    seen_lines: HashSet<Digest>,
    /// The most tokens that each call has been logged with, by its own key.
    seen_calls: DigestMap<u64>,
    has_title: bool,
}

impl<K: Clone> Reader<K> {
    pub fn new(name: &str, now: Millis) -> Self {
        Self {
            caller: LoggedCaller::new(Agent::ClaudeCode, "anthropic", name),
            now,
            chains: BTreeMap::new(),
            seen_lines: HashSet::new(),
            seen_calls: Digest::map(),
            has_title: false,
        }
    }

    pub fn read(&mut self, line: Value, sink: &mut impl Sink<Kept = K>) {
        update(&mut self.caller.session, line.get("sessionId"));
        let subagent = subagent_of(line);
        match &*line.get("type").text() {
            "user" | "attachment" | "system" => self.read_input(line, &subagent, sink),
            "progress" => self.read_progress(line, sink),
            "api-request-shape" => self.read_preamble(line.get("shape"), &subagent, sink),
            "api-request-route" => self.caller.subscription = line.get("credential").is("login"),
            "ai-title" => self.name(TitleOrigin::Agent, line.get("aiTitle"), sink),
            "custom-title" => self.name(TitleOrigin::User, line.get("customTitle"), sink),
            "assistant" | "" => self.read_answer(line, &subagent, sink),
            _ => {}
        }
    }

    pub fn finish(self, sink: &mut impl Sink<Kept = K>) {
        for mut chain in self.chains.into_values() {
            chain.close(sink);
        }
    }

    fn chain(&mut self, subagent: &str) -> &mut Chain<K> {
        self.chains.entry(subagent.to_owned()).or_insert_with(|| Chain::new(Digest::of(subagent)))
    }

    fn name(&self, origin: TitleOrigin, text: Value, sink: &mut impl Sink) {
        if let Some(title) = Title::new(origin, &text.text()) {
            sink.title(&self.caller.session, title);
        }
    }

    /// Notes where and when the line was written. Returns false if a resumed session has repeated it.
    fn enter(&mut self, line: Value) -> bool {
        self.now = time_of(line.get("timestamp")).unwrap_or(self.now);
        if self.caller.folder.is_empty() {
            update(&mut self.caller.folder, line.get("cwd"));
        }
        update(&mut self.caller.branch, line.get("gitBranch"));
        let uuid = line.get("uuid");
        !uuid.exists() || self.seen_lines.insert(Digest::of(uuid.raw()))
    }

    /// Older versions pass on a sub-agent's lines inside lines of its parent.
    fn read_progress(&mut self, line: Value, sink: &mut impl Sink<Kept = K>) {
        let inner = line.get("data").get("message");
        if !inner.get("message").is_object() {
            return;
        }
        self.enter(line);
        let subagent = line.get("data").get("agentId").string().unwrap_or(UNNAMED_SUBAGENT.into());
        if inner.get("type").is("user") {
            self.read_input(inner, &subagent, sink);
        } else {
            self.read_answer(inner, &subagent, sink);
        }
    }

    /// Side requests, such as for a title, have shapes too, but no tools.
    fn read_preamble(&mut self, shape: Value, subagent: &str, sink: &mut impl Sink<Kept = K>) {
        if !shape.get("tools").first().exists() {
            return;
        }
        let tools = dialect::tools_in_prompt(shape.get("tools")).map(|tool| (Kind::Tool, tool));
        let system = parts(shape.get("system")).map(|part| (Kind::System, part));
        let kept = tools.chain(system).map(|(side, json)| blocks::keep(sink, side, json));
        self.chain(subagent).preamble = kept.collect();
    }

    fn read_input(&mut self, line: Value, subagent: &str, sink: &mut impl Sink<Kept = K>) {
        if !self.enter(line) {
            return;
        }
        let content = line.get("message").get("content");
        let is_by_agent = line.get("isMeta").is_true() || line.get("isCompactSummary").is_true();
        let may_give_title = !self.has_title && subagent.is_empty() && !is_by_agent;
        if may_give_title && let Some(title) = title_in(content) {
            self.has_title = true;
            sink.title(&self.caller.session, title);
        }
        let now = self.now;
        let chain = self.chain(subagent);
        let starts_subagent = !subagent.is_empty() && line.get("parentUuid").raw() == b"null";
        if starts_subagent || line.get("subtype").is("compact_boundary") {
            chain.restart(sink);
        }
        for part in parts(content) {
            chain.add_input(blocks::keep(sink, Kind::Prompt, part), now);
        }
        for text in attached_texts(line) {
            chain.add_input(blocks::keep(sink, Kind::System, text), now);
        }
    }

    fn read_answer(&mut self, line: Value, subagent: &str, sink: &mut impl Sink<Kept = K>) {
        let message = line.get("message");
        if !message.is_object() || message.get("model").is("<synthetic>") {
            return;
        }
        let is_new_line = self.enter(line);
        let call = self.call(line, subagent);
        // A side question's log repeats its parent's answers, under new request ids.
        if call.keys.originals.iter().any(|original| self.seen_calls.contains_key(original)) {
            return;
        }
        let tokens = call.usage.tokens.total();
        let most_before = self.seen_calls.get(&call.keys.own).copied();
        for key in call.keys.stored() {
            self.seen_calls.insert(key, most_before.unwrap_or(0).max(tokens));
        }
        let is_larger = most_before.is_none_or(|before| tokens > before);

        let chain = self.chain(subagent);
        if most_before.is_none() {
            chain.next_step(call.at, sink).call = Some(call.clone());
        }
        // The results of parallel calls are logged between the blocks of the answer that made them.
        let open = chain
            .open
            .as_mut()
            .filter(|step| step.call.as_ref().is_some_and(|open| open.keys.own == call.keys.own));
        let Some(step) = open else {
            return if is_larger {
                sink.revision(call)
            };
        };
        if is_larger {
            step.call = Some(call);
        }
        if is_new_line || most_before.is_none() {
            let content = parts(message.get("content"));
            step.answer.extend(content.map(|part| blocks::keep(sink, Kind::Answer, part)));
        }
    }

    fn call(&self, line: Value, subagent: &str) -> LoggedCall {
        let message = line.get("message");
        let mut caller = self.caller.clone();
        // A fork gives the lines that it copies its own session's id, and keeps the original here.
        update(&mut caller.session, line.get("requestSessionId"));
        caller.subagent = subagent.to_owned();
        caller.branch = branch_name(&caller.branch).to_owned();

        let id = message.get("id").string();
        let name = id.clone().or_else(|| line.get("uuid").string());
        let name = name.unwrap_or_else(|| Digest::of(line.raw()).short());
        let in_session =
            key_within(Digest::of_all(&["claude-code", &caller.session]), Digest::of(&name));
        let mut keys = Keys::new(in_session);
        if let Some(request) = line.get("requestId").string() {
            keys.own = Digest::of_all(&["claude-code", &name, &request]);
            if subagent.is_empty() {
                keys.for_copies = Some(in_session);
            } else {
                keys.originals.push(in_session);
            }
        }
        let model = message.get("model").text().into_owned();
        let usage = dialect::anthropic_usage(message.get("usage"), &model);
        LoggedCall {
            answer: id.map(Digest::of),
            at: self.now,
            stated_cost: stated_cost(line.get("costUSD")),
            ..LoggedCall::new(keys, caller, model, usage)
        }
    }
}

/// Empty for the main agent.
fn subagent_of(line: Value) -> String {
    let is_sidechain = line.get("isSidechain").is_true();
    let unnamed = if is_sidechain { UNNAMED_SUBAGENT } else { "" };
    line.get("agentId").string().unwrap_or(unnamed.into())
}

/// What the agent adds to a prompt by itself. Older versions log the material without its wording.
fn attached_texts(line: Value<'_>) -> Vec<Value<'_>> {
    let rendered = line.get("rendered").items().map(|message| message.get("content"));
    let mut texts: Vec<Value> = rendered.flat_map(parts).collect();
    let attachment = line.get("attachment");
    let is_for_model = !attachment.get("type").text().starts_with("hook_");
    if texts.is_empty() && is_for_model {
        let material = attachment.get("content").or(attachment.get("snippet"));
        texts.extend(Some(material).filter(|text| text.is_string()));
    }
    texts
}
