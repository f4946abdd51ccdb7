//! From an ended call to its row in the ledger. The slow part happens off the agent's path.

pub mod cost;
pub mod notify;
mod otlp;
mod row;
pub mod writer;

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use super::call::{FinishedCall, PreparedCall};
use super::state::learned::Learned;
use super::state::pauses::Pauses;
use super::state::records::Records;
use crate::ledger::ProxySlot;
use notify::Notifier;
use writer::{Entry, RowQueue, Unbooked};

/// Completing a row takes a thread, so only this many are completed at once.
const COMPLETING: usize = 2;

/// All that settling or refusing a call may touch.
pub struct Booking {
    pub rows: RowQueue,
    pub learned: Arc<Learned>,
    pub records: Arc<Records>,
    pub pauses: Arc<Pauses>,
    pub notifier: Arc<Notifier>,
    slot: Arc<ProxySlot>,
    completing: Semaphore,
}

impl Booking {
    pub fn new(
        rows: RowQueue,
        slot: Arc<ProxySlot>,
        learned: Arc<Learned>,
        records: Arc<Records>,
        pauses: Arc<Pauses>,
        notifier: Arc<Notifier>,
    ) -> Self {
        Self {
            rows,
            learned,
            records,
            pauses,
            notifier,
            slot,
            completing: Semaphore::new(COMPLETING),
        }
    }

    /// Keeps the usage where it survives a crash, before the agent learns of the call's end.
    pub fn note_in_journal(&self, finished: &FinishedCall) {
        drop(self.slot.journal.note(&row::provisional(finished)));
    }

    pub fn book_later(self: &Arc<Self>, finished: FinishedCall, unbooked: Unbooked) {
        let booking = self.clone();
        tokio::spawn(async move {
            let _permit = booking.completing.acquire().await;
            block_in_place(|| booking.complete_and_queue(finished, unbooked));
        });
    }

    fn complete_and_queue(&self, finished: FinishedCall, unbooked: Unbooked) {
        let FinishedCall { mut call, reply } = finished;
        row::complete(&mut call, &reply, &self.learned, &self.records);
        let state = call
            .planning
            .and_then(|planning| serde_json::to_string(&planning.conversation.lock().state).ok());
        let PreparedCall { row, worst_case, file_budgets, .. } = call;
        self.rows.push(Entry { row, state, worst_case, file_budgets, _unbooked: unbooked });
    }
}
