//! What all connections and requests together may take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use super::agent::{Agent, Stop};

/// Requests under way may hold this many times the largest that is allowed.
pub const LARGEST_REQUESTS: usize = 8;
/// Each piece of blocking work takes a thread, so a burst of requests waits its turn for these.
const PREPARING: usize = 16;
/// Work on a request up to this size takes about a millisecond, and under 20 if all of it is new.
const SMALL_BYTES: usize = 1 << 20;

pub struct Limits {
    pub connections: Pool,
    pub request_bytes: Pool,
    pub preparing: Semaphore,
    /// Agents' requests, and our own, that are under way.
    pub requests: TaskTracker,
    pub side_calls: TaskTracker,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: Pool::default(),
            request_bytes: Pool::default(),
            preparing: Semaphore::new(PREPARING),
            requests: idle_tracker(),
            side_calls: idle_tracker(),
        }
    }
}

/// A tracker whose `wait` ends whenever nothing is under way. Closing it does not keep tasks out.
pub fn idle_tracker() -> TaskTracker {
    let tracker = TaskTracker::new();
    tracker.close();
    tracker
}

impl Limits {
    /// Waits for its turn, and then does blocking work for an agent that is still there.
    pub async fn run_in_turn<T>(
        &self,
        bytes: usize,
        agent: &Agent,
        work: impl FnOnce() -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let _permit = self.preparing.acquire().await;
        if agent.is_gone() {
            return Err(Stop::NobodyWaits);
        }
        self.blocking(bytes, work)
    }

    /// Does blocking work on a request of that size. Handing this thread's other tasks to another
    /// costs more than most such work, so that is done only if there are any to hold up.
    pub fn blocking<T>(&self, bytes: usize, work: impl FnOnce() -> T) -> T {
        let is_alone = self.requests.len() + self.side_calls.len() <= 1;
        if is_alone && bytes <= SMALL_BYTES { work() } else { tokio::task::block_in_place(work) }
    }
}

/// Unlike a semaphore, it has no size of its own, and so follows the settings.
#[derive(Default)]
pub struct Pool(Arc<AtomicUsize>);

/// Goes back to its pool when it is dropped.
#[derive(Default)]
pub struct Claim {
    pool: Arc<AtomicUsize>,
    size: usize,
}

impl Pool {
    pub fn claim(&self) -> Claim {
        Claim { pool: self.0.clone(), size: 0 }
    }
}

impl Claim {
    /// Returns whether the pool is still within that limit.
    pub fn grow(&mut self, more: usize, limit: usize) -> bool {
        self.size += more;
        self.pool.fetch_add(more, Relaxed) + more <= limit
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.pool.fetch_sub(self.size, Relaxed);
    }
}
