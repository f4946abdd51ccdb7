//! The thread that writes rows. When the ledger is locked or full, rows queue up and are not lost.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::notify::Notifier;
use super::otlp;
use crate::budget::{Budget, Standing, WorstCase};
use crate::ledger::{Call, Ledger, ProxySlot, Purpose};
use crate::proxy::net::client::Client;
use crate::proxy::net::limits::idle_tracker;
use crate::proxy::panics;
use crate::proxy::state::holds::Holds;
use crate::settings::LiveConfig;
use crate::text::grouped;

const RETRY: Duration = Duration::from_millis(200);
/// Few enough that no request waits long for the ledger.
const ROWS_PER_WRITE: usize = 64;
/// Further rows wait in the journal alone.
const MAX_IN_MEMORY: usize = 256;

/// Stands for a call that has ended and is not yet in the ledger.
pub type Unbooked = TaskTrackerToken;

pub struct Entry {
    pub row: Call,
    /// Its conversation's memory, as JSON.
    pub state: Option<String>,
    pub worst_case: WorstCase,
    pub file_budgets: Vec<Budget>,
    pub _unbooked: Unbooked,
}

/// The way to the writer's thread.
pub struct RowQueue {
    entries: Sender<Entry>,
    unbooked: TaskTracker,
}

impl RowQueue {
    /// [`Self::all_booked`] waits until what this returns is dropped.
    pub fn expect_row(&self) -> Unbooked {
        self.unbooked.token()
    }

    pub fn push(&self, entry: Entry) {
        drop(self.entries.send(entry));
    }

    pub async fn all_booked(&self) {
        self.unbooked.wait().await;
    }
}

pub struct Writer {
    pub config: Arc<LiveConfig>,
    pub ledger: Arc<Ledger>,
    pub slot: Arc<ProxySlot>,
    pub client: Arc<Client>,
    pub holds: Arc<Holds>,
    pub notifier: Arc<Notifier>,
}

impl Writer {
    /// Must be called within the runtime.
    pub fn start(self) -> Result<RowQueue> {
        let (sender, receiver) = channel();
        let unbooked = idle_tracker();
        let backlog = Backlog {
            writer: self,
            unbooked: unbooked.clone(),
            entries: Vec::new(),
            refused: 0,
            on_disk: None,
        };
        let runtime = tokio::runtime::Handle::current();
        std::thread::Builder::new().name("row writer".into()).spawn(move || {
            let _context = runtime.enter();
            backlog.run(&receiver);
        })?;
        Ok(RowQueue { entries: sender, unbooked })
    }

    fn book<'a>(&self, rows: impl Iterator<Item = &'a Call> + Clone) -> Result<()> {
        self.ledger.book(rows.clone())?;
        self.slot.journal.mark_booked(rows.clone().map(|row| row.id));
        self.holds.note_booked(rows);
        Ok(())
    }

    fn book_from_journal(&self, ids: &HashSet<i64>) -> Result<()> {
        let rows = self.slot.journal.rows(|id| ids.contains(&id))?;
        for rows in rows.chunks(ROWS_PER_WRITE) {
            self.book(rows.iter())?;
        }
        Ok(())
    }

    /// What is due once rows are booked: the log, the memories, budget warnings and the export.
    fn follow_up(&self, booked: &[Entry]) {
        for entry in booked.iter().filter(|entry| entry.row.purpose != Purpose::Free) {
            log(&entry.row);
            let stored = self.store_memory(entry);
            let warned = self.warn(entry);
            if let Err(error) = stored.and(warned) {
                tracing::warn!("cannot update the ledger after a call: {error:#}");
            }
        }
        otlp::export(&self.config.get(), &self.client, booked.iter().map(|entry| &entry.row));
    }

    fn store_memory(&self, Entry { row, state, .. }: &Entry) -> Result<()> {
        match (row.conversation, state) {
            (Some(conversation), Some(state)) => {
                self.ledger.store_memory(conversation, state, row.at())
            }
            _ => Ok(()),
        }
    }

    fn warn(&self, Entry { row, worst_case, file_budgets, .. }: &Entry) -> Result<()> {
        let config = self.config.get();
        let mut standings =
            self.ledger.standings(file_budgets, &row.caller.accounts(), row.at(), &config.zone)?;
        standings
            .extend(self.holds.team.standings(row, false).into_iter().filter(Standing::is_known));
        self.notifier.warn_after(row, worst_case, &standings, &config)
    }
}

fn log(row: &Call) {
    let project = if row.caller.project.is_empty() { "(no project)" } else { &row.caller.project };
    let cost = row.cost.map_or("unpriced".into(), |cost| cost.to_string());
    tracing::info!(
        "{project}: {} call to {}, {}: {} tokens in, {} out, {cost}",
        row.purpose.name(),
        row.model,
        row.ending.name(),
        grouped(row.usage.tokens.prompt()),
        grouped(row.usage.tokens.output),
    );
}

/// Rows that are yet to be booked.
struct Backlog {
    writer: Writer,
    unbooked: TaskTracker,
    /// Oldest first.
    entries: Vec<Entry>,
    /// How many of them have met a ledger that would not take them.
    refused: usize,
    on_disk: Option<OnDisk>,
}

/// The calls that wait in the journal alone.
struct OnDisk {
    ids: HashSet<i64>,
    _unbooked: Unbooked,
}

impl Backlog {
    fn run(mut self, receiver: &Receiver<Entry>) {
        loop {
            if self.entries.is_empty() && self.on_disk.is_none() {
                let Ok(first) = receiver.recv() else { return };
                self.entries.push(first);
            } else {
                std::thread::sleep(RETRY);
            }
            self.entries.extend(receiver.try_iter());
            self.book();
        }
    }

    /// Books the entries and then those on disk, and stops at the first write that fails.
    fn book(&mut self) {
        while !self.entries.is_empty() {
            let count = self.entries.len().min(ROWS_PER_WRITE);
            let rows = self.entries[..count].iter().map(|entry| &entry.row);
            match panics::contain("book", || self.writer.book(rows)) {
                Some(Ok(())) => {}
                Some(Err(error)) => return self.set_aside(&error, MAX_IN_MEMORY),
                // A row that cannot be booked must not hold up those after it.
                None => return self.set_aside(&anyhow!("booking failed"), 0),
            }
            let took_last_refused = (1..=count).contains(&self.refused);
            if took_last_refused {
                tracing::info!("the ledger has taken the rows that waited");
            }
            self.refused = self.refused.saturating_sub(count);
            let booked: Vec<Entry> = self.entries.drain(..count).collect();
            panics::contain("follow up", || self.writer.follow_up(&booked));
        }
        self.book_those_on_disk();
    }

    fn book_those_on_disk(&mut self) {
        let Some(OnDisk { ids, .. }) = &self.on_disk else { return };
        if let Some(Ok(())) = panics::contain("book", || self.writer.book_from_journal(ids)) {
            self.on_disk = None;
        }
    }

    /// Notes the newly refused rows in the journal, and keeps only so many in memory as well.
    fn set_aside(&mut self, error: &anyhow::Error, in_memory: usize) {
        if self.refused == 0 {
            tracing::warn!("{error:#}. Until then, rows wait beside it");
        }
        for mut entry in self.entries.split_off(self.refused) {
            entry.state = None;
            let noted = self.writer.slot.journal.note(&entry.row);
            if let Err(error) = &noted {
                tracing::error!("a row waits in memory only, so do not stop Bursar: {error}");
            }
            if noted.is_err() || self.entries.len() < in_memory {
                self.entries.push(entry);
            } else {
                self.leave_on_disk(entry.row.id);
            }
        }
        self.refused = self.entries.len();
    }

    fn leave_on_disk(&mut self, id: i64) {
        if self.on_disk.is_none() {
            tracing::warn!("further rows wait on disk only, and will not be logged or exported");
        }
        let none_yet = || OnDisk { ids: HashSet::new(), _unbooked: self.unbooked.token() };
        self.on_disk.get_or_insert_with(none_yet).ids.insert(id);
    }
}
