//! One conversation of a log, followed from step to step.

use std::ops::Range;

use anyhow::Result;

use super::misses::PreviousCall;
use crate::attribution::History;
use crate::digest::Digest;
use crate::ledger::ImportWriter;
use crate::time::Millis;

#[derive(Default)]
pub struct Conversation {
    pub history: History,
    /// Its id in the ledger. A compaction gives it another.
    pub id: Digest,
    pub previous: Option<PreviousCall>,
    /// The provider's tokens for each rough one. `None` until a call has named a model.
    pub ratio: Option<f64>,
    /// Whose shares the history has summed.
    pub summing: Option<SessionDay>,
}

pub struct SessionDay {
    pub name: String,
    pub session: i64,
    pub day: Range<Millis>,
}

impl Conversation {
    /// `id` is derived from its log, and from how many have begun there.
    pub fn restart(&mut self, id: Digest) {
        self.id = id;
        self.history.restart();
        if let Some(previous) = &mut self.previous {
            previous.is_replaced = true;
        }
    }

    /// Whether a call's shares go with those that are summed.
    pub fn is_summing(&self, session: &str, at: Millis) -> bool {
        self.summing
            .as_ref()
            .is_some_and(|summing| summing.name == session && summing.day.contains(&at))
    }

    pub fn store_shares(&mut self, writer: &mut ImportWriter) -> Result<()> {
        let Some(SessionDay { session, day, .. }) = self.summing.take() else { return Ok(()) };
        writer.add_shares(session, day.start, &self.history.take_shares())
    }
}
