//! Gemini CLI's chats: one JSON object, or a line for each message. A message that changes is logged again.

use super::blocks;
use super::call::{Keys, LoggedCall, LoggedCaller, key_within};
use super::chain::{Chain, Sink};
use super::fields::{count_in, time_of, title_in, update};
use crate::agents::{Agent, Title, TitleOrigin};
use crate::dialect::parts;
use crate::digest::{Digest, DigestMap};
use crate::json::Value;
use crate::pricing::{Tokens, Usage};
use crate::time::Millis;
use crate::transcript::Kind;

/// What the log's place on disk tells.
#[derive(Default)]
pub struct Place {
    pub folder: String,
    /// The name of the folder that holds it, which for a sub-agent is its parent's session.
    pub holder: String,
}

struct Message<K> {
    at: Millis,
    answer: Vec<K>,
    call: Option<LoggedCall>,
    /// What follows the answer: the user's words, or the results of its calls.
    input: Vec<K>,
}

pub struct Reader<K> {
    caller: LoggedCaller,
    holder: String,
    now: Millis,
    messages: Vec<Message<K>>,
    /// Their indexes, by id.
    indexes: DigestMap<usize>,
    has_title: bool,
}

pub fn recognises(line: Value) -> bool {
    // Claude Code's lines all have a type, and some have the members of a header too.
    let kind = line.get("type");
    if kind.exists() {
        return kind.is("gemini");
    }
    let is_header = line.get("sessionId").exists() && line.get("startTime").exists();
    is_header || line.get("messages").first().get("id").exists()
}

impl<K: Clone> Reader<K> {
    pub fn new(name: &str, now: Millis, Place { folder, holder }: Place) -> Self {
        Self {
            caller: LoggedCaller { folder, ..LoggedCaller::new(Agent::Gemini, "gemini", name) },
            holder,
            now,
            messages: Vec::new(),
            indexes: Digest::map(),
            has_title: false,
        }
    }

    pub fn read(&mut self, line: Value, sink: &mut impl Sink<Kept = K>) {
        if line.get("type").exists() {
            return self.read_message(line, sink);
        }
        let header = line.get("$set").or(line);
        if header.get("kind").is("subagent") {
            update(&mut self.caller.subagent, header.get("sessionId"));
            let is_under_parent = !["", "chats"].contains(&self.holder.as_str());
            let session = if is_under_parent { &self.holder } else { &self.caller.subagent };
            self.caller.session.clone_from(session);
        } else if self.caller.subagent.is_empty() {
            update(&mut self.caller.session, header.get("sessionId"));
            if let Some(title) = Title::new(TitleOrigin::Agent, &header.get("summary").text()) {
                sink.title(&self.caller.session, title);
            }
        }
        for message in header.get("messages").items() {
            self.read_message(message, sink);
        }
    }

    pub fn finish(self, sink: &mut impl Sink<Kept = K>) {
        let mut chain = Chain::new(Digest::default());
        for Message { at, answer, call, input } in self.messages {
            if !answer.is_empty() || call.is_some() {
                let step = chain.next_step(at, sink);
                step.answer = answer;
                step.call = call;
            }
            for kept in input {
                chain.add_input(kept, at);
            }
        }
        chain.close(sink);
    }

    fn read_message(&mut self, line: Value, sink: &mut impl Sink<Kept = K>) {
        self.now = time_of(line.get("timestamp")).unwrap_or(self.now);
        let id = line.get("id").string().unwrap_or_else(|| self.messages.len().to_string());
        let mut message =
            Message { at: self.now, answer: Vec::new(), call: None, input: Vec::new() };
        if line.get("type").is("gemini") {
            read_answer(line, &mut message, sink);
            message.call = self.call(line, &id);
        } else if line.get("type").is("user") {
            self.note_title(line.get("content"), sink);
            message.input =
                texts(line).map(|text| blocks::keep(sink, Kind::Prompt, text)).collect();
        }
        let index = *self.indexes.entry(Digest::of(id)).or_insert(self.messages.len());
        match self.messages.get_mut(index) {
            // A message that is rebuilt from the history has lost its usage.
            Some(earlier) => {
                *earlier = Message { call: message.call.or(earlier.call.take()), ..message }
            }
            None => self.messages.push(message),
        }
    }

    fn note_title(&mut self, content: Value, sink: &mut impl Sink) {
        let may_give_title = !self.has_title && self.caller.subagent.is_empty();
        if may_give_title && let Some(title) = title_in(content) {
            self.has_title = true;
            sink.title(&self.caller.session, title);
        }
    }

    fn call(&self, line: Value, id: &str) -> Option<LoggedCall> {
        let counts = Some(line.get("tokens")).filter(|tokens| tokens.is_object())?;
        let count = |name: &str| count_in(counts, name);
        let tokens = Tokens {
            input: (count("input") + count("tool")).saturating_sub(count("cached")),
            cache_read: count("cached"),
            output: count("output") + count("thoughts"),
            ..Tokens::default()
        };
        let usage = Usage { reasoning: count("thoughts"), ..tokens.into() };
        let LoggedCaller { session, subagent, .. } = &self.caller;
        let in_any_session = Digest::of_all(&["gemini-cli copy", id]).and(Digest(self.now as u64));
        let keys = Keys {
            for_copies: Some(in_any_session),
            originals: vec![in_any_session],
            ..Keys::new(key_within(
                Digest::of_all(&["gemini-cli", session, subagent]),
                Digest::of(id),
            ))
        };
        let model = line.get("model").text().into_owned();
        let call = LoggedCall::new(keys, self.caller.clone(), model, usage);
        Some(LoggedCall { at: self.now, ..call })
    }
}

/// A tool's result is in the user's next message too, where it is no text.
fn texts(line: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    let all = parts(line.get("content")).map(|part| part.get("text").or(part));
    all.filter(|text| text.is_string() && !text.is(""))
}

fn read_answer<S: Sink>(line: Value, message: &mut Message<S::Kept>, sink: &mut S) {
    for thought in line.get("thoughts").items() {
        message.answer.push(blocks::thinking(sink, thought.get("description")));
    }
    message.answer.extend(texts(line).map(|text| blocks::keep(sink, Kind::Answer, text)));
    for call in line.get("toolCalls").items() {
        let id = call.get("id");
        message.answer.push(blocks::call(sink, id, call.get("name"), call.get("args")));
        let response = call.get("result").first().get("functionResponse").get("response");
        let output = response.get("output").or(response.get("error"));
        message.input.push(blocks::result(sink, id, output));
    }
}
