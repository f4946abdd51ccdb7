//! Reserves a call's worst case, and makes it wait its turn when other calls' holds are in the way.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};

use super::Proxy;
use super::trip::Order;
use crate::budget::{self, Budget, Refusal, Verdict};
use crate::ledger::{HoldRequest, LockWait, Purpose, Update};
use crate::time::{self, Millis};

/// Another proxy's holds end without notice, so the first in line looks again this often.
const POLL: Duration = Duration::from_millis(50);

type Queue = tokio::sync::Mutex<()>;

#[derive(Default)]
pub struct Gate {
    /// By account. Tokio's mutex is fair, which makes each a queue.
    queues: Mutex<HashMap<String, Weak<Queue>>>,
    /// Rings when calls have been booked.
    pub released: Notify,
    /// The budgets as last read, for when the ledger cannot even be read.
    last_known: Mutex<Vec<Budget>>,
}

impl Gate {
    fn queue(&self, account: String) -> Arc<Queue> {
        let mut queues = self.queues.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(&account).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(account, Arc::downgrade(&queue));
        queue
    }
}

impl Proxy {
    /// Gives the call its id, and returns its output limit. `Err(None)` says that it was abandoned.
    pub(super) async fn admit(
        &self,
        order: &mut Order,
        abandoned: impl Fn() -> bool,
    ) -> Result<u64, Option<Refusal>> {
        if let Some(refusal) = order.refusal.take() {
            return Err(Some(refusal));
        }
        if let Some(output) = order.granted.take() {
            return Ok(output);
        }
        let wait = if order.call.purpose == Purpose::Agent {
            order.received.config.settings.budgeting.wait_seconds
        } else {
            0
        };
        let deadline = Instant::now() + Duration::from_secs(wait.into());
        let mut first_in_line = None;
        while !abandoned() {
            let released = self.gate.released.notified();
            let turn = self.limits.preparing.acquire().await;
            let verdict = self.blocking(0, || self.attempt(order, Instant::now() < deadline));
            drop(turn);
            match verdict {
                Verdict::Go(output) => return Ok(output),
                Verdict::Refuse(refusal) => return Err(Some(refusal)),
                Verdict::Wait(_) if first_in_line.is_some() => drop(timeout(POLL, released).await),
                Verdict::Wait(account) => {
                    first_in_line =
                        timeout_at(deadline, self.gate.queue(account).lock_owned()).await.ok()
                }
            }
        }
        Err(None)
    }

    /// Blocks. `update` is stored with the hold, or without it if a budget is in the way.
    pub(super) fn reserve(
        &self,
        order: &mut Order,
        update: Option<Update>,
        may_wait: bool,
        patience: LockWait,
    ) -> Result<Verdict> {
        let now = self.stamp(order);
        let (accounts, zone) = (&order.call.caller.accounts(), &order.received.config.zone);
        let flight = HoldRequest {
            accounts,
            worst_case: &order.worst_case,
            others: &order.budgets,
            may_wait,
            now,
            zone,
            update,
        };
        self.ledger.reserve(&flight, patience, |output| self.crash_estimate(order, output))
    }

    /// Gives the call its id and its day, and returns the time.
    fn stamp(&self, order: &mut Order) -> Millis {
        let now = time::now();
        order.call.id = self.owner.call_id(now);
        order.call.day = time::start_of_day(now, &order.received.config.zone);
        now
    }

    fn attempt(&self, order: &mut Order, may_wait: bool) -> Verdict {
        if order.call.purpose == Purpose::Free {
            self.stamp(order);
            return Verdict::Go(order.worst_case.max_output);
        }
        self.reserve(order, None, may_wait, LockWait::Brief).unwrap_or_else(|error| {
            if !self.is_budgeted(order) {
                tracing::warn!("this call will be booked later: {error:#}");
                let estimate = self.crash_estimate(order, order.worst_case.max_output);
                drop(self.owner.journal.note(&estimate.with_output(None)));
                return Verdict::Go(order.worst_case.max_output);
            }
            self.reserve(order, None, may_wait, LockWait::Long).unwrap_or_else(|error| {
                Verdict::Refuse(Refusal::LedgerUnwritable(format!("{error}")))
            })
        })
    }

    fn is_budgeted(&self, order: &Order) -> bool {
        drop(self.note_budgets());
        let all = budget::in_force(self.gate.last_known.lock().clone(), &order.budgets);
        budget::covering(&all, &order.call.caller.project).any(|budget| !budget.warn_only)
    }

    pub(super) fn note_budgets(&self) -> Result<()> {
        *self.gate.last_known.lock() = self.ledger.budgets(&[])?;
        Ok(())
    }
}
