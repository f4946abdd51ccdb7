//! Claude Code's session logs: a line for each user message, and one for each block of an answer.

use std::collections::HashSet;

use super::fields::{count, time_of};
use super::recording::{ClientCache, RecordedCall, Recording, body};
use crate::dialect::Dialect;
use crate::json::Value;
use crate::time::Millis;

/// One chain of messages, from the start or from a compaction.
#[derive(Default)]
struct Chain {
    model: String,
    /// Each message's id, which only answers have, and its blocks.
    messages: Vec<(Option<String>, Vec<Vec<u8>>)>,
    calls: Vec<RecordedCall>,
    asked_at: Millis,
    long_cache: bool,
}

#[derive(Default)]
pub struct Reader {
    /// The main agent's, and a sub-agent's.
    chains: [Chain; 2],
    seen: HashSet<String>,
    done: Vec<Recording>,
}

impl Reader {
    pub fn read(&mut self, line: Value, name: &str) {
        // A resumed session repeats earlier lines.
        if line.get("uuid").string().is_some_and(|uuid| !self.seen.insert(uuid)) {
            return;
        }
        let (is_side, message) = (line.get("isSidechain").is_true(), line.get("message"));
        let starts_side_chain = is_side && line.get("parentUuid").raw() == b"null";
        if line.get("subtype").is("compact_boundary") || starts_side_chain {
            self.close(is_side, name);
        }
        let (chain, content) = (&mut self.chains[usize::from(is_side)], message.get("content"));
        let text = content
            .is_string()
            .then(|| [br#"{"type":"text","text":"#, content.raw(), b"}"].concat());
        let blocks: Vec<Vec<u8>> =
            content.items().map(|block| block.raw().to_vec()).chain(text).collect();
        if blocks.is_empty() {
            return;
        }
        if line.get("type").is("user") {
            chain.asked_at = time_of(line.get("timestamp")).unwrap_or(chain.asked_at);
            match chain.messages.last_mut() {
                Some((None, earlier)) => earlier.extend(blocks),
                _ => chain.messages.push((None, blocks)),
            }
        } else if line.get("type").is("assistant")
            && !message.get("model").is("<synthetic>")
            && !chain.messages.is_empty()
        {
            chain.add_answer(message, blocks);
        }
    }

    fn close(&mut self, is_subagent: bool, name: &str) {
        let chain = std::mem::take(&mut self.chains[usize::from(is_subagent)]);
        let message = |(id, blocks): &(Option<String>, Vec<Vec<u8>>)| {
            let head = format!(
                r#"{{"role":"{}","content":["#,
                if id.is_some() { "assistant" } else { "user" }
            );
            [head.as_bytes(), &blocks.join(&b','), b"]}"].concat()
        };
        self.done.extend((!chain.calls.is_empty()).then(|| Recording {
            name: name.to_owned(),
            body: body(
                "system",
                "",
                b"[]",
                "messages",
                &chain.messages.iter().map(message).collect::<Vec<_>>(),
            ),
            model: chain.model,
            dialect: Dialect::Anthropic,
            calls: chain.calls,
            client_cache: if chain.long_cache { ClientCache::Long } else { ClientCache::Short },
            is_subagent,
        }));
    }

    pub fn finish(mut self, name: &str) -> Vec<Recording> {
        self.close(false, name);
        self.close(true, name);
        self.done
    }
}

impl Chain {
    fn add_answer(&mut self, message: Value, blocks: Vec<Vec<u8>>) {
        let (id, usage) = (Some(message.get("id").text().into_owned()), message.get("usage"));
        // The results of parallel calls are logged between the blocks of the answer that made them.
        let ends_with_answer = self.messages.last().is_some_and(|(id, _)| id.is_some());
        let is_same = |known: &Option<String>| *known == id && id.as_deref() != Some("");
        match self
            .messages
            .iter_mut()
            .rfind(|(id, _)| id.is_some())
            .filter(|(known, _)| ends_with_answer || is_same(known))
        {
            Some((_, earlier)) => earlier.extend(blocks),
            None => {
                self.messages.push((id, blocks));
                self.calls.push(RecordedCall { at: self.asked_at, ..RecordedCall::default() });
            }
        }
        let prompt = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
            .iter()
            .filter_map(|class| count(usage.get(class)));
        if let Some(call) = self.calls.last_mut() {
            call.prompt = call.prompt.or(prompt.reduce(u64::saturating_add));
            call.output = call.output.max(count(usage.get("output_tokens")).unwrap_or_default());
        }
        self.long_cache |= count(usage.get("cache_creation").get("ephemeral_1h_input_tokens"))
            .is_some_and(|written| written > 0);
        self.model = message.get("model").string().unwrap_or(std::mem::take(&mut self.model));
    }
}
