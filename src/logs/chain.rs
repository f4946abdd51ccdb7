//! Gathers the lines of one conversation into steps.

use super::call::LoggedCall;
use crate::agents::Title;
use crate::dialect::Dialect;
use crate::digest::Digest;
use crate::json::Value;
use crate::time::Millis;
use crate::transcript::Kind;

/// A part of a prompt, as that dialect writes it.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub dialect: Dialect,
    /// Whose it is: `Tool` for a definition, `System`, `Prompt` or `Answer`.
    pub side: Kind,
    pub json: Value<'a>,
}

/// Takes what a reader finds. No log is held whole, so each block is seen once, as it goes by.
pub trait Sink {
    /// What is kept of a block until its step is complete.
    type Kept: Clone;

    fn keep(&mut self, block: Block) -> Self::Kept;

    fn step(&mut self, step: Step<Self::Kept>);

    /// More usage for a call whose step has gone by.
    fn revision(&mut self, _call: LoggedCall) {}

    fn title(&mut self, _session: &str, _title: Title) {}

    /// A whole conversation in Bursar's own format.
    fn trace(&mut self, _root: Value) {}
}

/// One turn of the model, with what it was newly sent.
pub struct Step<K> {
    /// Tells apart the conversations that one log interleaves.
    pub chain: Digest,
    /// The history starts afresh, as after a compaction.
    pub begins: bool,
    pub input: Vec<K>,
    /// When the last of the input was logged.
    pub asked_at: Millis,
    pub answer: Vec<K>,
    /// `None` if no usage is logged.
    pub call: Option<LoggedCall>,
    /// A fork took it over from its parent.
    pub is_inherited: bool,
}

pub struct Chain<K> {
    id: Digest,
    /// The tools and instructions, which outlast a compaction.
    pub preamble: Vec<K>,
    /// For the next step.
    input: Vec<K>,
    asked_at: Option<Millis>,
    has_begun: bool,
    /// The last step, which later lines may add to.
    pub open: Option<Step<K>>,
}

impl<K: Clone> Chain<K> {
    pub fn new(id: Digest) -> Self {
        Self {
            id,
            preamble: Vec::new(),
            input: Vec::new(),
            asked_at: None,
            has_begun: false,
            open: None,
        }
    }

    pub fn add_input(&mut self, kept: K, at: Millis) {
        self.input.push(kept);
        self.asked_at = Some(at);
    }

    pub fn has_input(&self) -> bool {
        !self.input.is_empty()
    }

    /// Hands on the open step, and opens the next.
    pub fn next_step(&mut self, at: Millis, sink: &mut impl Sink<Kept = K>) -> &mut Step<K> {
        self.close(sink);
        let begins = !std::mem::replace(&mut self.has_begun, true);
        let mut input = if begins { self.preamble.clone() } else { Vec::new() };
        input.append(&mut self.input);
        self.open.insert(Step {
            chain: self.id,
            begins,
            input,
            asked_at: self.asked_at.take().unwrap_or(at).min(at),
            answer: Vec::new(),
            call: None,
            is_inherited: false,
        })
    }

    /// The history ends here.
    pub fn restart(&mut self, sink: &mut impl Sink<Kept = K>) {
        self.close(sink);
        self.input.clear();
        self.has_begun = false;
    }

    pub fn close(&mut self, sink: &mut impl Sink<Kept = K>) {
        let Some(mut step) = self.open.take() else { return };
        // No call is made without a prompt, so the agent has not learned its usage yet.
        step.call.take_if(|call| call.usage.tokens.total() == 0);
        if let Some(call) = &mut step.call {
            call.asked_at = step.asked_at;
        }
        sink.step(step);
    }
}
