//! Makes whole conversations from the steps in logs. A call that several logs hold counts in the first.

use std::collections::BTreeMap;

use super::recording::{ClientCache, RecordedCall, Recording, anthropic_body, responses_body};
use super::trace;
use crate::dialect::Dialect;
use crate::digest::{Digest, DigestMap};
use crate::json::Value;
use crate::logs::{Block, LoggedCall, Sink, Step};
use crate::time::Millis;
use crate::transcript::Kind;

#[derive(Clone)]
pub struct KeptBlock {
    dialect: Dialect,
    side: Kind,
    json: Vec<u8>,
}

/// One conversation, from its start or from a compaction.
#[derive(Default)]
struct Draft {
    blocks: Vec<KeptBlock>,
    calls: Vec<RecordedCall>,
    side_calls: Vec<LoggedCall>,
}

#[derive(Default)]
pub struct Recorder {
    /// Of the log that is being read.
    name: String,
    drafts: BTreeMap<u64, Draft>,
    done: Vec<Recording>,
    /// When each call was made that a log has held so far, by its keys.
    seen: DigestMap<Millis>,
}

impl Recorder {
    pub fn begin_log(&mut self, name: String) {
        self.name = name;
    }

    /// The conversations of the log that has been read.
    pub fn end_log(&mut self) -> Vec<Recording> {
        for draft in std::mem::take(&mut self.drafts).into_values() {
            self.done.extend(draft.finish(&self.name));
        }
        std::mem::take(&mut self.done)
    }

    fn is_copy(&mut self, call: &LoggedCall) -> bool {
        let is_original =
            |key: &Digest| self.seen.get(key).is_some_and(|at| *at <= call.keys.copied_at);
        let is_copy =
            self.seen.contains_key(&call.keys.own) || call.keys.originals.iter().any(is_original);
        for key in call.keys.stored() {
            self.seen.entry(key).or_insert(call.at);
        }
        is_copy
    }
}

impl Sink for Recorder {
    type Kept = KeptBlock;

    fn keep(&mut self, Block { dialect, side, json }: Block) -> KeptBlock {
        let is_bare_text =
            json.is_string() && dialect == Dialect::Anthropic && side != Kind::System;
        let json = if is_bare_text {
            [br#"{"type":"text","text":"#, json.raw(), b"}"].concat()
        } else {
            json.raw().to_vec()
        };
        KeptBlock { dialect, side, json }
    }

    fn step(&mut self, step: Step<KeptBlock>) {
        if step.begins
            && let Some(draft) = self.drafts.remove(&step.chain.0)
        {
            self.done.extend(draft.finish(&self.name));
        }
        let is_copy =
            step.is_inherited || step.call.as_ref().is_some_and(|call| self.is_copy(call));
        let draft = self.drafts.entry(step.chain.0).or_default();
        // An agent's own notices have no place between the turns of Anthropic's older requests.
        let has_place = |block: &KeptBlock| step.begins || block.side == Kind::Prompt;
        draft.blocks.extend(
            step.input.into_iter().filter(|block| has_place(block) && !block.json.is_empty()),
        );
        let answer = Vec::from_iter(step.answer.into_iter().filter(|block| !block.json.is_empty()));
        let follows_input = draft.blocks.last().is_some_and(|block| block.side != Kind::Answer);
        if follows_input && !answer.is_empty() {
            let usage = step.call.as_ref().map(|call| call.usage.tokens);
            draft.calls.push(RecordedCall {
                at: step.asked_at,
                prompt: usage.map(|tokens| tokens.prompt()),
                output: usage.unwrap_or_default().output,
                billed: step.call.map(Into::into),
                is_copy,
            });
        } else if !is_copy {
            draft.side_calls.extend(step.call);
        }
        if !draft.calls.is_empty() {
            draft.blocks.extend(answer);
        }
    }

    fn trace(&mut self, root: Value) {
        self.done.extend(trace::read(root, &self.name));
    }
}

impl Draft {
    fn finish(self, name: &str) -> Option<Recording> {
        let Self { blocks, calls, side_calls } = self;
        let side_calls: Vec<_> = side_calls.into_iter().map(Into::into).collect();
        let billed = || calls.iter().flat_map(|call| &call.billed).chain(&side_calls);
        let last = billed().next_back()?;
        let has_long_cache = billed().any(|call| call.usage.tokens.cache_write_long > 0);
        let dialect = blocks.first().map_or(Dialect::Anthropic, |block| block.dialect);
        Some(Recording {
            name: name.to_owned(),
            model: last.model.clone(),
            dialect,
            body: if dialect == Dialect::Responses {
                as_responses(blocks)
            } else {
                as_messages(&blocks)
            },
            client_cache: if has_long_cache { ClientCache::Long } else { ClientCache::Short },
            is_subagent: last.by_subagent,
            calls,
            side_calls,
        })
    }
}

fn text_of(blocks: &[KeptBlock], side: Kind) -> String {
    let text = |block: &KeptBlock| {
        let document = crate::json::Document::parse(&block.json).ok()?;
        document.root().get("text").or(document.root()).string()
    };
    Vec::from_iter(blocks.iter().filter(|block| block.side == side).filter_map(text)).join("\n")
}

fn as_responses(blocks: Vec<KeptBlock>) -> Vec<u8> {
    let instructions = text_of(&blocks, Kind::System);
    let items = blocks.into_iter().filter(|block| block.side != Kind::System);
    responses_body(&instructions, &Vec::from_iter(items.map(|block| block.json)))
}

fn as_messages(blocks: &[KeptBlock]) -> Vec<u8> {
    let joined = |blocks: &[&KeptBlock]| {
        Vec::from_iter(blocks.iter().map(|block| block.json.as_slice())).join(&b',')
    };
    let tools = Vec::from_iter(blocks.iter().filter(|block| block.side == Kind::Tool));
    let turns = Vec::from_iter(
        blocks.iter().filter(|block| matches!(block.side, Kind::Prompt | Kind::Answer)),
    );
    let message = |turn: &[&KeptBlock]| {
        let role = if turn[0].side == Kind::Answer { "assistant" } else { "user" };
        [format!(r#"{{"role":"{role}","content":["#).as_bytes(), &joined(turn), b"]}"].concat()
    };
    let messages = Vec::from_iter(turns.chunk_by(|one, next| one.side == next.side).map(message));
    anthropic_body(
        &text_of(blocks, Kind::System),
        &[b"[", joined(&tools).as_slice(), b"]"].concat(),
        &messages,
    )
}
