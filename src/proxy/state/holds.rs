//! The holds that calls take on their budgets, and the lines in which they wait for one.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::learned::Learned;
use crate::budget::{self, Budget, Refusal, Verdict};
use crate::ledger::{CrashEstimate, HoldRequest, Ledger, LockWait, ProxySlot, Purpose, Update};
use crate::pricing::Tokens;
use crate::proxy::booking::cost;
use crate::proxy::call::PreparedCall;
use crate::time::{self, Millis};

/// Tokio's mutex is fair, which makes it a queue.
type HoldQueue = tokio::sync::Mutex<()>;

/// Its methods block.
pub struct Holds {
    ledger: Arc<Ledger>,
    slot: Arc<ProxySlot>,
    learned: Arc<Learned>,
    /// By account.
    queues: Mutex<HashMap<String, Weak<HoldQueue>>>,
    /// Notified when calls have been booked.
    pub released: Notify,
    /// The ledger's budgets as last read, for when it cannot even be read.
    known_budgets: Mutex<Vec<Budget>>,
}

impl Holds {
    /// The budgets are read at once, or a later fault of the ledger would let calls through.
    pub fn load(ledger: Arc<Ledger>, slot: Arc<ProxySlot>, learned: Arc<Learned>) -> Result<Self> {
        let known_budgets = Mutex::new(ledger.budgets(&[])?);
        let queues = Mutex::default();
        Ok(Self { ledger, slot, learned, queues, released: Notify::new(), known_budgets })
    }

    pub fn read_budgets(&self) -> Result<()> {
        *self.known_budgets.lock() = self.ledger.budgets(&[])?;
        Ok(())
    }

    pub fn queue(&self, account: String) -> Arc<HoldQueue> {
        let mut queues = self.queues.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(&account).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(account, Arc::downgrade(&queue));
        queue
    }

    /// Gives the call its id. `update` is stored with the hold, or without it if a budget is in the way.
    pub fn reserve(
        &self,
        call: &mut PreparedCall,
        update: Option<Update>,
        may_wait: bool,
        lock_wait: LockWait,
    ) -> Result<Verdict> {
        let now = self.assign_id(call);
        let request = HoldRequest {
            accounts: &call.row.caller.accounts(),
            worst_case: &call.worst_case,
            file_budgets: &call.file_budgets,
            may_wait,
            now,
            zone: &call.received.config.zone,
            update,
        };
        self.ledger.reserve(&request, lock_wait, |output| self.crash_estimate(call, output))
    }

    /// As [`Self::reserve`], but a ledger that cannot be written stops only calls under a hard budget.
    pub fn try_hold(&self, call: &mut PreparedCall, may_wait: bool) -> Verdict {
        let own_limit = call.worst_case.max_output;
        if call.row.purpose == Purpose::Free {
            self.assign_id(call);
            return Verdict::Go(own_limit);
        }
        let error = match self.reserve(call, None, may_wait, LockWait::Brief) {
            Ok(verdict) => return verdict,
            Err(error) => error,
        };
        if self.has_hard_budget(call) {
            let refuse = |error| Verdict::Refuse(Refusal::LedgerUnwritable(format!("{error}")));
            return self.reserve(call, None, may_wait, LockWait::Long).unwrap_or_else(refuse);
        }
        tracing::warn!("this call will be booked later: {error:#}");
        drop(self.slot.journal.note(&self.crash_estimate(call, own_limit).into_call(None)));
        Verdict::Go(own_limit)
    }

    /// Gives the call its id and its day, and returns the time.
    fn assign_id(&self, call: &mut PreparedCall) -> Millis {
        let now = time::now();
        call.row.id = self.slot.call_id(now);
        call.row.day = time::start_of_day(now, &call.received.config.zone);
        now
    }

    fn has_hard_budget(&self, call: &PreparedCall) -> bool {
        drop(self.read_budgets());
        let all = budget::in_force(self.known_budgets.lock().clone(), &call.file_budgets);
        budget::covering(&all, &call.row.caller.project).any(|budget| !budget.warn_only)
    }

    /// What to book if this proxy dies before the call ends.
    fn crash_estimate(&self, call: &PreparedCall, output_limit: u64) -> CrashEstimate {
        let input = call.expected_prompt.input + self.learned.excess(&call.worst_case.model);
        let prompt = Tokens { input, ..call.expected_prompt };
        CrashEstimate {
            call: cost::estimated_row(&call.row, prompt, &call.received.config.prices),
            output_limit,
            output_rate: call.worst_case.per_output.cost,
        }
    }
}
