//! The prefixes that new sub-agents are writing to the cache, or have just written.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::digest::{Digest, DigestMap};
use crate::money::Money;
use crate::planner::{Decision, Lever, MIN_STAGGERED_SAVING, SharedPrefix};
use crate::proxy::call::PreparedCall;
use crate::time::{self, MINUTE, Millis};

const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// No provider keeps an entry for less.
const CACHED_FOR: Millis = 5 * MINUTE;

#[derive(Default)]
pub struct Siblings(Mutex<DigestMap<Write>>);

struct Write {
    at: Millis,
    /// It closes without turning true if the call fails.
    has_begun: watch::Receiver<bool>,
}

impl Write {
    fn is_done(&self) -> bool {
        *self.has_begun.borrow()
    }

    fn is_of_use(&self, now: Millis) -> bool {
        let is_under_way = self.has_begun.has_changed().is_ok();
        now - self.at < CACHED_FOR && (self.is_done() || is_under_way)
    }
}

/// Held by a call that others may be waiting for. To drop it lets them go.
pub struct Writing(watch::Sender<bool>);

impl Writing {
    pub fn answer_has_begun(self) {
        self.0.send_replace(true);
    }
}

/// A sibling's call that is worth waiting for.
struct Awaited {
    prefix: SharedPrefix,
    has_begun: watch::Receiver<bool>,
}

impl Siblings {
    /// Waits if a sibling is writing what this call could read.
    pub async fn wait_for_turn(&self, call: &mut PreparedCall) -> Option<Writing> {
        let (writing, awaited) = self.join(call)?;
        if let Some(Awaited { prefix, mut has_begun }) = awaited {
            let began = std::time::Instant::now();
            let outcome =
                tokio::time::timeout(LONGEST_WAIT, has_begun.wait_for(|begun| *begun)).await;
            let is_written = matches!(outcome, Ok(Ok(_)));
            call.waited_to_read = is_written.then_some(prefix.tokens);
            let result = if is_written { "" } else { ", but its answer did not begin" };
            let reason = format!(
                "waited {:.1} s for another sub-agent to write their first {} tokens, which cost {} less to read{result}",
                began.elapsed().as_secs_f64(),
                prefix.tokens,
                prefix.saving,
            );
            call.row.decisions.push(Decision { lever: Lever::Staggering, reason });
        }
        Some(writing)
    }

    /// Enters the prefixes that nobody else writes. `None` if the call has none at all.
    fn join(&self, call: &PreparedCall) -> Option<(Writing, Option<Awaited>)> {
        let prefixes = &call.planning.as_ref()?.plan.shared_prefixes;
        if prefixes.is_empty() {
            return None;
        }
        let scope = Digest::of(&call.row.upstream).and(Digest::of(&call.row.caller.project));
        let now = time::now();
        let (sender, receiver) = watch::channel(false);
        let mut writes = self.0.lock();
        writes.retain(|_, write| write.is_of_use(now));
        let mut awaited = None;
        let mut saved_anyway = Money::ZERO;
        for &prefix in prefixes {
            let own = || Write { at: now, has_begun: receiver.clone() };
            let write = writes.entry(scope.and(prefix.digest)).or_insert_with(own);
            let is_anothers = !write.has_begun.same_channel(&receiver);
            if write.is_done() {
                saved_anyway = prefix.saving;
            } else if is_anothers {
                awaited = Some(Awaited { prefix, has_begun: write.has_begun.clone() });
            }
        }
        let pays = |awaited: &Awaited| awaited.prefix.saving - saved_anyway >= MIN_STAGGERED_SAVING;
        Some((Writing(sender), awaited.filter(pays)))
    }
}
