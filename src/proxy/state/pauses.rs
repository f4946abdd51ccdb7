//! The conversations that wait for their agents, each with its last request, kept in memory only.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;

use super::conversations::SharedConversation;
use super::records::{CallerKind, Records};
use crate::ledger::Purpose;
use crate::planner::{self, Mode, ModelRules, PlanInputs, Renewal};
use crate::proxy::call::{Planning, PreparedCall};
use crate::settings::{LiveConfig, ModeScope};
use crate::time::{self, Millis, SECOND};

const MAX_PAUSES: usize = 64;
/// The newest request is kept even if it is larger by itself.
const MAX_BYTES: usize = 64 << 20;
/// Most pauses are shorter, and not worth the compressing.
const COMPRESS_AFTER: Duration = Duration::from_secs(1);
const CLOCK_TOLERANCE: Millis = 10 * SECOND;

pub struct Pause {
    /// When its next renewal is.
    pub due: Millis,
    /// A renewal's call, without its body.
    pub template: PreparedCall,
    pub conversation: SharedConversation,
    pub rules: ModelRules,
    pub caller: CallerKind,
    mode_scope: ModeScope,
    /// The conversation's number of calls when the pause began.
    pub calls: u32,
    pub request: Arc<PausedRequest>,
}

/// A request's body, which is compressed once it has waited a while.
pub struct PausedRequest {
    body: Mutex<StoredBody>,
    /// When the pause began, by the wall clock and by the steady one.
    began_at: Millis,
    began: Instant,
}

#[derive(Clone)]
enum StoredBody {
    Whole(Bytes),
    Compressed { bytes: Bytes, whole_size: usize },
}

impl PausedRequest {
    fn new(body: Bytes) -> Self {
        let body = Mutex::new(StoredBody::Whole(body));
        Self { body, began_at: time::now(), began: Instant::now() }
    }

    pub fn body(&self) -> Option<Bytes> {
        let stored = self.body.lock().clone();
        match stored {
            StoredBody::Whole(bytes) => Some(bytes),
            StoredBody::Compressed { bytes, whole_size } => {
                zstd::bulk::decompress(&bytes, whole_size).ok().map(Bytes::from)
            }
        }
    }

    fn stored_bytes(&self) -> usize {
        let (StoredBody::Whole(bytes) | StoredBody::Compressed { bytes, .. }) = &*self.body.lock();
        bytes.len()
    }

    fn compress(&self) {
        let StoredBody::Whole(whole) = self.body.lock().clone() else { return };
        if let Ok(compressed) = zstd::bulk::compress(&whole, 1) {
            // The copy drops the buffer's spare room.
            let bytes = Bytes::copy_from_slice(&compressed);
            *self.body.lock() = StoredBody::Compressed { bytes, whole_size: whole.len() };
        }
    }

    /// Then a renewal would come too late, and write the whole prompt again.
    fn clock_went_back(&self, now: Millis) -> bool {
        now - self.began_at + CLOCK_TOLERANCE < self.began.elapsed().as_millis() as Millis
    }
}

pub struct Pauses {
    config: Arc<LiveConfig>,
    records: Arc<Records>,
    /// A pause is `None` while its renewal is under way.
    by_conversation: Mutex<HashMap<i64, Option<Pause>>>,
}

impl Pauses {
    pub fn new(config: Arc<LiveConfig>, records: Arc<Records>) -> Self {
        Self { config, records, by_conversation: Mutex::default() }
    }

    /// Keeps an answered request, if renewing its cache should pay.
    pub fn begin(&self, call: &PreparedCall, planning: &Planning) {
        let Planning { conversation, rules, caller, policy, mode_scope, .. } = planning;
        if policy.mode > Mode::Observe
            && let Some(id) = call.row.conversation
            && let Some((renewal, calls)) =
                self.plan_renewal(conversation, rules, caller, mode_scope)
        {
            let pause = Pause {
                due: renewal.due,
                template: call.side_call(Purpose::Renewal, &call.row.model, Bytes::new()),
                conversation: conversation.clone(),
                rules: rules.clone(),
                caller: caller.clone(),
                mode_scope: mode_scope.clone(),
                calls,
                request: Arc::new(PausedRequest::new(call.body.clone())),
            };
            self.add(id, pause);
        }
    }

    /// `None` if no more should pay, or if the agent has come back.
    pub fn next_renewal(&self, pause: &Pause) -> Option<Renewal> {
        let (renewal, calls) =
            self.plan_renewal(&pause.conversation, &pause.rules, &pause.caller, &pause.mode_scope)?;
        (calls == pause.calls).then_some(renewal)
    }

    /// With the number of calls that the conversation has made.
    fn plan_renewal(
        &self,
        conversation: &SharedConversation,
        rules: &ModelRules,
        caller: &CallerKind,
        mode_scope: &ModeScope,
    ) -> Option<(Renewal, u32)> {
        let config = self.config.get();
        let policy = config.policy_in(config.mode_for(mode_scope));
        let record = self.records.of(caller);
        let inputs = PlanInputs { rules, policy: &policy, record: &record, now: time::now() };
        let memory = &conversation.lock().state.memory;
        Some((planner::next_renewal(memory, inputs)?, memory.calls))
    }

    /// Makes room by giving up the oldest.
    fn add(&self, conversation: i64, pause: Pause) {
        let mut pauses = self.by_conversation.lock();
        let kept = pauses.values().flatten().chain([&pause]);
        let mut bytes: usize = kept.map(|pause| pause.request.stored_bytes()).sum();
        while pauses.len() >= MAX_PAUSES || bytes > MAX_BYTES {
            let waiting = pauses.iter().filter_map(|(id, pause)| Some((pause.as_ref()?.due, *id)));
            let Some((_, oldest)) = waiting.min() else { break };
            if let Some(Some(given_up)) = pauses.remove(&oldest) {
                bytes = bytes.saturating_sub(given_up.request.stored_bytes());
            }
        }
        pauses.insert(conversation, Some(pause));
    }

    pub fn end(&self, conversation: i64) {
        self.by_conversation.lock().remove(&conversation);
    }

    /// Each must be handed to [`Self::resume`] after its renewal.
    pub fn take_due(&self, now: Millis) -> Vec<(i64, Pause)> {
        let mut pauses = self.by_conversation.lock();
        let is_stale = |pause: &Pause| pause.request.clock_went_back(now);
        pauses.retain(|_, pause| !pause.as_ref().is_some_and(is_stale));
        let mut due = Vec::new();
        for (conversation, pause) in pauses.iter_mut() {
            if let Some(pause) = pause.take_if(|pause| pause.due <= now) {
                due.push((*conversation, pause));
            }
        }
        due
    }

    pub fn resume(&self, conversation: i64, next: Option<Pause>) {
        let mut pauses = self.by_conversation.lock();
        let agent_is_still_away = matches!(pauses.get(&conversation), Some(None));
        if !agent_is_still_away {
            return;
        }
        match next {
            Some(next) => pauses.insert(conversation, Some(next)),
            None => pauses.remove(&conversation),
        };
    }

    /// Blocks.
    pub fn compress_waiting(&self) {
        let pauses = self.by_conversation.lock();
        let requests: Vec<_> =
            pauses.values().flatten().map(|pause| pause.request.clone()).collect();
        drop(pauses);
        for request in requests.iter().filter(|request| request.began.elapsed() > COMPRESS_AFTER) {
            request.compress();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compressed_request_is_smaller_and_comes_back_whole() {
        let body = Bytes::from("a request ".repeat(1000));
        let request = PausedRequest::new(body.clone());
        request.compress();
        request.compress();
        assert!(request.stored_bytes() < 1000);
        assert_eq!(request.body(), Some(body));
    }
}
