//! What the wall clock makes due: renewals, recovery after other proxies, and clean-up.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::Proxy;
use super::side_calls::Pause;
use crate::time::{self, DAY, HOUR, Millis};

const INTERVAL: Duration = Duration::from_secs(2);
/// Each pause holds a request in memory.
const MAX_PAUSES: usize = 24;
/// How long a tick or a shutdown waits for side calls, for an index to load, and for the ledger.
const SIDE_CALL_WAIT: Duration = Duration::from_secs(60);
const INDEX_WAIT: Duration = Duration::from_secs(3);
const FLUSH_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Upkeep {
    /// By conversation. A pause is `None` while its renewal is under way.
    pauses: Mutex<HashMap<i64, Option<Pause>>>,
    last_cleaned: AtomicI64,
    /// Bytes of originals since then.
    stored: AtomicU64,
}

impl Upkeep {
    pub fn add_pause(&self, conversation: i64, pause: Pause) {
        let mut pauses = self.pauses.lock();
        if pauses.len() >= MAX_PAUSES
            && let Some(oldest) =
                pauses.iter().filter_map(|(id, pause)| Some((pause.as_ref()?.due, *id))).min()
        {
            pauses.remove(&oldest.1);
        }
        pauses.insert(conversation, Some(pause));
    }

    pub fn end_pause(&self, conversation: i64) {
        self.pauses.lock().remove(&conversation);
    }

    pub fn note_stored(&self, bytes: u64) {
        self.stored.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl Proxy {
    pub(super) async fn keep_up(self: Arc<Self>) {
        loop {
            self.do_what_is_due();
            block_in_place(|| {
                self.load_indexes(Duration::ZERO);
                drop(self.ledger.checkpoint().inspect_err(|error| {
                    tracing::warn!("cannot checkpoint the ledger: {error:#}")
                }));
            });
            tokio::time::sleep(INTERVAL).await;
        }
    }

    pub(super) async fn tick(self: &Arc<Self>) {
        self.do_what_is_due();
        block_in_place(|| self.load_indexes(INDEX_WAIT));
        self.flush().await;
    }

    /// Waits until our own calls have ended and every ended call is in the ledger.
    pub(super) async fn flush(&self) {
        drop(tokio::time::timeout(SIDE_CALL_WAIT, self.side_calls.idle()).await);
        drop(tokio::time::timeout(FLUSH_WAIT, self.books.unbooked.idle()).await);
        drop(block_in_place(|| self.learned.store_habits(&self.ledger)));
    }

    fn do_what_is_due(self: &Arc<Self>) {
        let now = time::now();
        for (&id, slot) in self.upkeep.pauses.lock().iter_mut() {
            let Some(pause) = slot.take_if(|pause| pause.due <= now) else { continue };
            let (proxy, busy) = (self.clone(), self.side_calls.begin());
            tokio::spawn(async move {
                let next = proxy.renew(pause).await;
                let mut pauses = proxy.upkeep.pauses.lock();
                // The agent may have come back meanwhile.
                if let Some(None) = pauses.get(&id) {
                    match next {
                        Some(next) => pauses.insert(id, Some(next)),
                        None => pauses.remove(&id),
                    };
                }
                drop(busy);
            });
        }
        if let Err(error) = block_in_place(|| self.tend_ledger(now)) {
            tracing::warn!("clean-up failed: {error:#}");
        }
    }

    fn tend_ledger(&self, now: Millis) -> Result<()> {
        self.note_budgets();
        let recovered = self.ledger.recover(&self.home)?;
        if recovered > 0 {
            tracing::warn!(
                "booked {} that a stopped proxy had left",
                crate::text::counted(recovered as u64, "call")
            );
        }
        self.learned.store_habits(&self.ledger)?;

        let storage = self.config.get().settings.storage.clone();
        let max_bytes = u64::from(storage.originals_mb) << 20;
        let Upkeep { last_cleaned, stored, .. } = &self.upkeep;
        if (now - last_cleaned.load(Ordering::Relaxed)).abs() >= HOUR
            || stored.load(Ordering::Relaxed) > max_bytes / 20
        {
            last_cleaned.store(now, Ordering::Relaxed);
            stored.store(0, Ordering::Relaxed);
            self.originals.expire(now - i64::from(storage.originals_days) * DAY, max_bytes)?;
            self.learned.reload_levers(&self.ledger, now)?;
            self.ledger.expire(now - i64::from(storage.edits_days.get()) * DAY, now)?;
        }
        Ok(())
    }
}
