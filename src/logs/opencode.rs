//! opencode's messages, each with its parts. They are the same in its database, its older files and its exports.

use super::blocks;
use super::call::{Keys, LoggedCall, LoggedCaller};
use super::chain::{Chain, Sink};
use super::fields::{count_in, stated_cost, time_of, update};
use crate::agents::{Agent, Title, TitleOrigin};
use crate::digest::Digest;
use crate::json::Value;
use crate::pricing::{Tokens, Usage};
use crate::time::Millis;
use crate::transcript::Kind;

/// This provider runs Claude Code, whose own log has the calls.
const CLAUDE_CODE_PROVIDER: &str = "claude-agent";
const SUBSCRIPTION_PROVIDER: &str = "github-copilot";
/// How a session is called until it has a title.
const PLACEHOLDER_TITLE: &str = "New session - ";

#[derive(Clone, Debug, Default)]
pub struct Session {
    pub id: String,
    /// For a sub-agent, the session that the user started.
    pub root: Option<String>,
    pub folder: String,
    pub title: String,
    pub created: Millis,
}

impl Session {
    /// From its file, or from an export.
    pub fn of(info: Value) -> Self {
        Self {
            id: info.get("id").text().into_owned(),
            root: info.get("parentID").string(),
            folder: info.get("directory").text().into_owned(),
            title: info.get("title").text().into_owned(),
            created: time_of(info.get("time").get("created")).unwrap_or_default(),
        }
    }
}

pub struct Message<'a> {
    pub id: &'a str,
    /// `user`, `assistant`, `compaction`, or another that is no part of a prompt.
    pub role: &'a str,
    pub info: Value<'a>,
    pub parts: &'a [Value<'a>],
    /// A fork took it over from its parent.
    pub is_inherited: bool,
}

pub struct Reader<K> {
    caller: LoggedCaller,
    created: Millis,
    now: Millis,
    has_title: bool,
    chain: Chain<K>,
}

pub fn is_export(root: Value) -> bool {
    root.get("info").get("id").exists() && root.get("messages").is_array()
}

pub fn read_export(root: Value, now: Millis, sink: &mut impl Sink) {
    let mut reader = Reader::new(&Session::of(root.get("info")), now, sink);
    for message in root.get("messages").items() {
        let info = message.get("info");
        let parts: Vec<Value> = message.get("parts").items().collect();
        reader.read_with_own_id(info, &parts, sink);
    }
    reader.finish(sink);
}

impl<K: Clone> Reader<K> {
    pub fn new(session: &Session, now: Millis, sink: &mut impl Sink<Kept = K>) -> Self {
        let name = session.root.as_ref().unwrap_or(&session.id);
        let mut caller = LoggedCaller::new(Agent::Opencode, "", name);
        caller.folder.clone_from(&session.folder);
        let is_subagent = session.root.is_some();
        if is_subagent {
            caller.subagent.clone_from(&session.id);
        } else if !session.title.starts_with(PLACEHOLDER_TITLE)
            && let Some(title) = Title::new(TitleOrigin::Agent, &session.title)
        {
            sink.title(name, title);
        }
        let chain = Chain::new(Digest::default());
        Self { caller, created: session.created, now, has_title: is_subagent, chain }
    }

    /// Outside the database, a message holds its id and its role itself.
    pub fn read_with_own_id(
        &mut self,
        info: Value,
        parts: &[Value],
        sink: &mut impl Sink<Kept = K>,
    ) {
        let id = info.get("id").text();
        let role = info.get("role").text();
        self.read(Message { id: &id, role: &role, info, parts, is_inherited: false }, sink);
    }

    pub fn read(&mut self, message: Message, sink: &mut impl Sink<Kept = K>) {
        let info = message.info;
        self.now = time_of(info.get("time").get("created")).unwrap_or(self.now);
        if self.caller.folder.is_empty() {
            update(&mut self.caller.folder, info.get("path").get("cwd"));
        }
        if message.role == "assistant" || info.get("tokens").is_object() {
            self.read_answer(&message, sink);
        }
        let is_summary = message.role == "compaction" || info.get("summary").is_true();
        if is_summary {
            self.chain.restart(sink);
        }
        if is_summary || message.role == "user" {
            self.read_input(&message, sink);
        }
    }

    pub fn finish(mut self, sink: &mut impl Sink<Kept = K>) {
        self.chain.close(sink);
    }

    fn read_input(&mut self, message: &Message, sink: &mut impl Sink<Kept = K>) {
        let in_parts = message.parts.iter().filter(|part| part.get("type").is("text"));
        let own = message.info.get("text").or(message.info.get("summary"));
        for text in in_parts.map(|part| part.get("text")).chain([own]) {
            if !text.is_string() {
                continue;
            }
            if !self.has_title
                && let Some(title) = Title::new(TitleOrigin::FirstPrompt, &text.text())
            {
                self.has_title = true;
                sink.title(&self.caller.session, title);
            }
            self.chain.add_input(blocks::keep(sink, Kind::Prompt, text), self.now);
        }
    }

    fn read_answer(&mut self, message: &Message, sink: &mut impl Sink<Kept = K>) {
        let call = self.call(message);
        let step = self.chain.next_step(self.now, sink);
        // The message is made just before its request leaves.
        step.asked_at = self.now;
        step.is_inherited = message.is_inherited || call.caller.upstream == CLAUDE_CODE_PROVIDER;
        step.call = Some(call);
        let mut results = Vec::new();
        for part in message.parts.iter().copied().chain(message.info.get("content").items()) {
            let text = part.get("text");
            match &*part.get("type").text() {
                "text" => step.answer.push(blocks::keep(sink, Kind::Answer, text)),
                "reasoning" => step.answer.push(blocks::thinking(sink, text)),
                "tool" => {
                    let id = part.get("callID").or(part.get("id"));
                    let name = part.get("tool").or(part.get("name"));
                    let state = part.get("state");
                    step.answer.push(blocks::call(sink, id, name, state.get("input")));
                    let output =
                        state.get("output").or(state.get("content")).or(state.get("error"));
                    results.push(blocks::result(sink, id, output));
                }
                _ => {}
            }
        }
        for result in results {
            self.chain.add_input(result, self.now);
        }
    }

    fn call(&self, Message { id, info, .. }: &Message) -> LoggedCall {
        let counts = info.get("tokens");
        let reasoning = count_in(counts, "reasoning");
        let tokens = Tokens {
            input: count_in(counts, "input"),
            cache_read: count_in(counts.get("cache"), "read"),
            cache_write: count_in(counts.get("cache"), "write"),
            cache_write_long: 0,
            output: count_in(counts, "output") + reasoning,
        };
        let described = info.get("model");
        let model = info.get("modelID").or(described.get("id")).or(described.get("modelID")).text();
        let mut caller = self.caller.clone();
        update(&mut caller.upstream, info.get("providerID").or(described.get("providerID")));
        caller.subscription = caller.upstream == SUBSCRIPTION_PROVIDER;

        // A fork's copies get new ids, and keep their times, which lie before the fork's own.
        let traits = [self.now as u64, tokens.prompt(), tokens.output].map(Digest);
        let in_any_session =
            traits.into_iter().fold(Digest::of_all(&["opencode copy", &model]), Digest::and);
        let keys = Keys {
            for_copies: Some(in_any_session),
            originals: Vec::from_iter((self.now < self.created).then_some(in_any_session)),
            ..Keys::new(Digest::of_all(&["opencode", id]))
        };
        let usage = Usage { reasoning, ..tokens.into() };
        LoggedCall {
            at: self.now,
            answered_at: time_of(info.get("time").get("completed")).unwrap_or(Millis::MAX / 2),
            stated_cost: stated_cost(info.get("cost")),
            ..LoggedCall::new(keys, caller, model.into_owned(), usage)
        }
    }
}
