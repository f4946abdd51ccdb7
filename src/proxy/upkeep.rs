//! What the wall clock makes due: renewals, recovery after other proxies, and clean-up.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::{Proxy, panics, side_calls};
use crate::text::counted;
use crate::time::{self, DAY, HOUR, Millis};

const INTERVAL: Duration = Duration::from_secs(2);
/// How long a tick or a shutdown waits for side calls, for an index to load, and for the ledger.
const SIDE_CALL_WAIT: Duration = Duration::from_secs(60);
const INDEX_WAIT: Duration = Duration::from_secs(3);
const FLUSH_WAIT: Duration = Duration::from_secs(10);

pub struct Upkeep {
    proxy: Arc<Proxy>,
    last_expiry: AtomicI64,
    /// So that a lasting fault is logged once.
    last_error: Mutex<Option<String>>,
}

impl Upkeep {
    pub fn new(proxy: Arc<Proxy>) -> Self {
        Self { proxy, last_expiry: AtomicI64::default(), last_error: Mutex::default() }
    }

    pub async fn run_forever(self: Arc<Self>) {
        loop {
            block_in_place(|| panics::contain("upkeep", || self.round()));
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// Does now what is due, and waits for it.
    pub async fn tick(&self) {
        block_in_place(|| self.do_what_is_due(INDEX_WAIT));
        self.flush().await;
        self.proxy.team.next_round().await;
    }

    /// Sends the team all calls that have ended, and gives back the leases. Returns why that failed.
    pub async fn settle_with_team(&self) -> Option<String> {
        drop(timeout(FLUSH_WAIT, self.proxy.booking.rows.all_booked()).await);
        self.proxy.team.settle().await
    }

    /// Waits until our own calls have ended and every ended call is in the ledger.
    pub async fn flush(&self) {
        let Proxy { limits, booking, records, slot, .. } = &*self.proxy;
        drop(timeout(SIDE_CALL_WAIT, limits.side_calls.wait()).await);
        drop(timeout(FLUSH_WAIT, booking.rows.all_booked()).await);
        booking.notifier.wait_for_hooks().await;
        block_in_place(|| {
            drop(records.store(time::now()));
            drop(slot.journal.tidy());
        });
    }

    fn round(&self) {
        self.do_what_is_due(Duration::ZERO);
        self.proxy.pauses.compress_waiting();
        if let Err(error) = self.proxy.ledger.checkpoint() {
            tracing::debug!("no checkpoint: {error:#}");
        }
    }

    fn do_what_is_due(&self, index_wait: Duration) {
        let now = time::now();
        side_calls::start_due_renewals(&self.proxy, now);
        let outcome = self.catch_up().and_then(|()| self.expire_if_due(now));
        self.log_if_new(outcome.err().map(|error| format!("{error:#}")));
        self.proxy.code_index.preload(&self.proxy.config.get(), index_wait);
    }

    fn log_if_new(&self, error: Option<String>) {
        let mut last = self.last_error.lock();
        if error != *last
            && let Some(error) = &error
        {
            tracing::warn!("clean-up failed: {error}");
        }
        *last = error;
    }

    /// Takes in what other processes have stored or left behind, and stores what we have learned.
    fn catch_up(&self) -> Result<()> {
        let Proxy { home, config, ledger, slot, holds, redactions, records, .. } = &*self.proxy;
        slot.journal.tidy()?;
        holds.read_budgets()?;
        redactions.catch_up()?;
        if !config.get().settings.titles {
            ledger.forget_titles()?;
        }
        let recovered = ledger.recover(home)?;
        if recovered > 0 {
            let calls = counted(recovered as u64, "call");
            tracing::warn!("booked {calls} that a stopped proxy had left");
        }
        records.catch_up(time::now())?;
        records.store(time::now())
    }

    fn expire_if_due(&self, now: Millis) -> Result<()> {
        let Proxy { config, ledger, originals, .. } = &*self.proxy;
        let storage = &config.get().settings.storage;
        let since_last = (now - self.last_expiry.load(Ordering::Relaxed)).abs();
        if since_last < HOUR && !originals.has_grown(storage) {
            return Ok(());
        }
        self.last_expiry.store(now, Ordering::Relaxed);
        originals.expire(storage, now)?;
        if ledger.trusts_clock(now)? {
            ledger.expire(now - i64::from(storage.edits_days.get()) * DAY, now)?;
        }
        Ok(())
    }
}
