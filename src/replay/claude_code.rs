//! Claude Code's session logs: a line for each user message, and one for each block of an answer.

use std::collections::HashSet;

use super::fields::{count, sum_of_counts, time_of};
use super::recording::{ClientCache, RecordedCall, Recording, anthropic_body};
use crate::dialect::Dialect;
use crate::json::Value;
use crate::time::Millis;

const PROMPT_KEYS: [&str; 3] =
    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];

#[derive(Default)]
pub struct Reader {
    main: Chain,
    subagent: Chain,
    seen_lines: HashSet<String>,
    done: Vec<Recording>,
}

impl Reader {
    pub fn read(&mut self, line: Value, name: &str) {
        // A resumed session repeats earlier lines.
        if let Some(uuid) = line.get("uuid").string() {
            let is_new = self.seen_lines.insert(uuid);
            if !is_new {
                return;
            }
        }
        let is_subagent = line.get("isSidechain").is_true();
        let starts_subagent = is_subagent && line.get("parentUuid").raw() == b"null";
        if line.get("subtype").is("compact_boundary") || starts_subagent {
            self.close(is_subagent, name);
        }
        let message = line.get("message");
        let blocks = blocks_of(message.get("content"));
        if blocks.is_empty() {
            return;
        }
        let chain = self.chain(is_subagent);
        let is_answer = line.get("type").is("assistant") && !message.get("model").is("<synthetic>");
        if line.get("type").is("user") {
            chain.add_user_blocks(blocks, time_of(line.get("timestamp")));
        } else if is_answer && !chain.messages.is_empty() {
            chain.add_answer(message, blocks);
        }
    }

    pub fn finish(mut self, name: &str) -> Vec<Recording> {
        self.close(false, name);
        self.close(true, name);
        self.done
    }

    fn chain(&mut self, is_subagent: bool) -> &mut Chain {
        if is_subagent { &mut self.subagent } else { &mut self.main }
    }

    fn close(&mut self, is_subagent: bool, name: &str) {
        let chain = std::mem::take(self.chain(is_subagent));
        if chain.calls.is_empty() {
            return;
        }
        let messages: Vec<Vec<u8>> = chain.messages.iter().map(Message::to_json).collect();
        self.done.push(Recording {
            name: name.to_owned(),
            model: chain.model,
            dialect: Dialect::Anthropic,
            body: anthropic_body("", b"[]", &messages),
            calls: chain.calls,
            client_cache: if chain.long_cache { ClientCache::Long } else { ClientCache::Short },
            is_subagent,
        });
    }
}

/// Each block's JSON. A plain string becomes a text block.
fn blocks_of(content: Value) -> Vec<Vec<u8>> {
    if content.is_string() {
        vec![[br#"{"type":"text","text":"#, content.raw(), b"}"].concat()]
    } else {
        content.items().map(|block| block.raw().to_vec()).collect()
    }
}

/// One chain of messages, from the start or from a compaction.
#[derive(Default)]
struct Chain {
    model: String,
    messages: Vec<Message>,
    calls: Vec<RecordedCall>,
    asked_at: Millis,
    long_cache: bool,
}

impl Chain {
    fn add_user_blocks(&mut self, blocks: Vec<Vec<u8>>, at: Option<Millis>) {
        self.asked_at = at.unwrap_or(self.asked_at);
        match self.messages.last_mut() {
            Some(last) if !last.is_answer() => last.blocks.extend(blocks),
            _ => self.messages.push(Message { answer_id: None, blocks }),
        }
    }

    fn add_answer(&mut self, message: Value, blocks: Vec<Vec<u8>>) {
        let id = message.get("id").text();
        if let Some(answer) = self.answer_continued_by(&id) {
            answer.blocks.extend(blocks);
        } else {
            self.messages.push(Message { answer_id: Some(id.into_owned()), blocks });
            self.calls.push(RecordedCall::made_at(self.asked_at));
        }
        self.add_usage(message.get("usage"));
        if let Some(model) = message.get("model").string() {
            self.model = model;
        }
    }

    /// The last answer, if blocks with this id belong to it.
    fn answer_continued_by(&mut self, id: &str) -> Option<&mut Message> {
        let ends_with_answer = self.messages.last().is_some_and(Message::is_answer);
        let answer = self.messages.iter_mut().rfind(|message| message.is_answer())?;
        // The results of parallel calls are logged between the blocks of the answer that made them.
        let has_same_id = !id.is_empty() && answer.answer_id.as_deref() == Some(id);
        (ends_with_answer || has_same_id).then_some(answer)
    }

    fn add_usage(&mut self, usage: Value) {
        if let Some(call) = self.calls.last_mut() {
            call.prompt = call.prompt.or(sum_of_counts(usage, &PROMPT_KEYS));
            call.output = call.output.max(count(usage.get("output_tokens")).unwrap_or_default());
        }
        let written_long = count(usage.get("cache_creation").get("ephemeral_1h_input_tokens"));
        self.long_cache |= written_long.is_some_and(|tokens| tokens > 0);
    }
}

struct Message {
    /// The user's messages have none.
    answer_id: Option<String>,
    blocks: Vec<Vec<u8>>,
}

impl Message {
    fn is_answer(&self) -> bool {
        self.answer_id.is_some()
    }

    fn to_json(&self) -> Vec<u8> {
        let role = if self.is_answer() { "assistant" } else { "user" };
        let head = format!(r#"{{"role":"{role}","content":["#);
        [head.as_bytes(), &self.blocks.join(&b','), b"]}"].concat()
    }
}
