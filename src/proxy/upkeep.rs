//! What the wall clock makes due: renewals, recovery after other proxies, and clean-up.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::task::block_in_place;

use super::{Proxy, panics};
use crate::time::{self, DAY, HOUR, Millis};

const INTERVAL: Duration = Duration::from_secs(2);
/// How long a tick or a shutdown waits for side calls, for an index to load, and for the ledger.
const SIDE_CALL_WAIT: Duration = Duration::from_secs(60);
const INDEX_WAIT: Duration = Duration::from_secs(3);
const FLUSH_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Upkeep {
    last_cleaned: AtomicI64,
    /// Bytes of originals since then.
    stored: AtomicU64,
    /// So that a lasting fault is logged once.
    last_error: parking_lot::Mutex<Option<String>>,
}

impl Upkeep {
    pub fn note_stored(&self, bytes: u64) {
        self.stored.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl Proxy {
    pub(super) async fn keep_up(self: Arc<Self>) {
        loop {
            let round = || {
                self.do_what_is_due();
                self.load_indexes(Duration::ZERO);
                self.pauses.pack();
                let checkpoint = self.ledger.checkpoint();
                drop(checkpoint.inspect_err(|error| tracing::debug!("no checkpoint: {error:#}")));
            };
            block_in_place(|| panics::contain("upkeep", round));
            tokio::time::sleep(INTERVAL).await;
        }
    }

    pub(super) async fn tick(self: &Arc<Self>) {
        block_in_place(|| {
            self.do_what_is_due();
            self.load_indexes(INDEX_WAIT);
        });
        self.flush().await;
    }

    /// Waits until our own calls have ended and every ended call is in the ledger.
    pub(super) async fn flush(&self) {
        drop(tokio::time::timeout(SIDE_CALL_WAIT, self.side_calls.idle()).await);
        drop(tokio::time::timeout(FLUSH_WAIT, self.books.unbooked.idle()).await);
        block_in_place(|| {
            drop(self.learned.store_habits(&self.ledger));
            drop(self.owner.journal.tidy());
        });
    }

    /// Blocks.
    fn do_what_is_due(self: &Arc<Self>) {
        let now = time::now();
        for (conversation, pause) in self.pauses.take_due(now) {
            let (proxy, busy) = (self.clone(), self.side_calls.begin());
            tokio::spawn(async move {
                proxy.pauses.resume(conversation, proxy.renew(pause).await);
                drop(busy);
            });
        }
        let (error, mut last) = (
            self.tend_stores(now).err().map(|error| format!("{error:#}")),
            self.upkeep.last_error.lock(),
        );
        if let Some(error) = error.as_ref().filter(|_| error != *last) {
            tracing::warn!("clean-up failed: {error}");
        }
        *last = error;
    }

    fn tend_stores(&self, now: Millis) -> Result<()> {
        self.owner.journal.tidy()?;
        self.note_budgets()?;
        self.redactions.catch_up(&self.ledger)?;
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
            if self.ledger.trusts_clock(now)? {
                self.ledger.expire(now - i64::from(storage.edits_days.get()) * DAY, now)?;
            }
        }
        Ok(())
    }
}
