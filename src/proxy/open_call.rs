//! A call that holds part of its budgets. However it ends, it is settled once.

use std::sync::Arc;
use std::time::Instant;

use http::Response;

use super::booking::Booking;
use super::call::{FinishedCall, PreparedCall};
use super::net::upstream_body::UpstreamBody;
use super::stages::settle;
use crate::dialect::Reply;
use crate::ledger::{Call, Ending};
use crate::time::Millis;

/// If it is dropped, as in a panic, it settles itself as crashed.
pub struct OpenCall {
    /// Taken only as the call ends.
    prepared: Option<Box<PreparedCall>>,
    booking: Arc<Booking>,
    started: Instant,
}

/// A call whose answer has begun.
pub struct Answer {
    pub call: OpenCall,
    pub response: Response<UpstreamBody>,
}

impl OpenCall {
    pub fn new(prepared: PreparedCall, booking: &Arc<Booking>) -> Self {
        Self { prepared: Some(prepared.into()), booking: booking.clone(), started: Instant::now() }
    }

    pub fn prepared(&self) -> &PreparedCall {
        self.prepared.as_ref().expect("an open call has not ended")
    }

    pub fn row_mut(&mut self) -> &mut Call {
        &mut self.prepared.as_mut().expect("an open call has not ended").row
    }

    pub fn elapsed(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    /// Ends a call that was answered. The caller must settle it at once.
    #[must_use]
    pub fn finish(mut self, ending: Ending, reply: Reply) -> FinishedCall {
        self.take_finished(ending, reply).expect("an open call has not ended")
    }

    /// Ends and settles a call that has no answer to meter.
    pub fn abort(mut self, ending: Ending) {
        self.settle_unanswered(ending);
    }

    /// Ends and settles a call that we no longer wait for, and will make again.
    pub fn give_up(mut self) {
        self.prepared.as_mut().expect("an open call has not ended").was_given_up = true;
        self.abort(Ending::CutOff);
    }

    fn settle_unanswered(&mut self, ending: Ending) {
        if let Some(finished) = self.take_finished(ending, Reply::default()) {
            settle::run(&self.booking, finished);
        }
    }

    fn take_finished(&mut self, ending: Ending, mut reply: Reply) -> Option<FinishedCall> {
        let mut call = *self.prepared.take()?;
        reply.usage.regional |= call.received.is_regional(&call.row.model);
        call.row.ending = ending;
        call.row.duration_ms = self.elapsed();
        Some(FinishedCall { call, reply })
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.settle_unanswered(Ending::Crashed);
    }
}
