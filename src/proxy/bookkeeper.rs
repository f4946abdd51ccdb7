//! The thread that writes rows. When the ledger is locked or full, rows queue up and are not lost.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use anyhow::Result;

use super::activity::{Activity, Busy};
use super::{Proxy, notify, otlp, panics};
use crate::budget::Budget;
use crate::ledger::{Call, Purpose};
use crate::text::{grouped, printable};

const RETRY: Duration = Duration::from_millis(200);
/// Few enough that no request waits long for the ledger.
const ROWS_PER_WRITE: usize = 64;
/// Further rows wait in the journal alone.
const MAX_IN_MEMORY: usize = 256;

pub struct Entry {
    pub call: Call,
    /// Its conversation's memory, as JSON.
    pub state: Option<String>,
    pub budgets: Vec<Budget>,
    pub _busy: Busy,
}

pub struct Bookkeeper {
    entries: Sender<Entry>,
    /// Calls that have ended and are not yet in the ledger.
    pub unbooked: Activity,
}

impl Bookkeeper {
    pub fn new() -> (Self, Receiver<Entry>) {
        let (entries, receiver) = channel();
        (Self { entries, unbooked: Activity::default() }, receiver)
    }

    pub fn queue(&self, entry: Entry) {
        drop(self.entries.send(entry));
    }
}

/// Rows that are yet to be booked, oldest first.
#[derive(Default)]
struct Backlog {
    entries: Vec<Entry>,
    /// How many of them have met a ledger that would not take them.
    refused: usize,
    /// The calls that wait in the journal alone.
    on_disk: Option<(HashSet<i64>, Busy)>,
}

pub fn start(proxy: Arc<Proxy>, entries: Receiver<Entry>) -> Result<()> {
    let runtime = tokio::runtime::Handle::current();
    std::thread::Builder::new().name("bookkeeper".into()).spawn(move || {
        let (_context, mut backlog) = (runtime.enter(), Backlog::default());
        loop {
            if backlog.entries.is_empty() && backlog.on_disk.is_none() {
                let Ok(first) = entries.recv() else { return };
                backlog.entries.push(first);
            } else {
                std::thread::sleep(RETRY);
            }
            backlog.entries.extend(entries.try_iter());
            backlog.book(&proxy);
        }
    })?;
    Ok(())
}

impl Backlog {
    fn book(&mut self, proxy: &Arc<Proxy>) {
        while !self.entries.is_empty() {
            let count = self.entries.len().min(ROWS_PER_WRITE);
            let calls = self.entries[..count].iter().map(|entry| &entry.call);
            match panics::contain("book", || proxy.book(calls)) {
                Some(Ok(())) => {}
                Some(Err(error)) => return self.set_aside(proxy, &error, MAX_IN_MEMORY),
                // A row that cannot be booked must not hold up those after it.
                None => return self.set_aside(proxy, &anyhow::anyhow!("booking failed"), 0),
            }
            if (1..=count).contains(&self.refused) {
                tracing::info!("the ledger has taken the rows that waited");
            }
            self.refused = self.refused.saturating_sub(count);
            let booked: Vec<Entry> = self.entries.drain(..count).collect();
            panics::contain("follow up", || {
                booked.iter().for_each(|entry| follow_up(proxy, entry));
                otlp::export(proxy, booked.iter().map(|entry| &entry.call));
            });
        }
        self.on_disk.take_if(|(ids, _)| {
            let book = || {
                let calls = proxy.owner.journal.rows(|id| ids.contains(&id))?;
                calls.chunks(ROWS_PER_WRITE).try_for_each(|calls| proxy.book(calls.iter()))
            };
            panics::contain("book", book).is_some_and(|booked| booked.is_ok())
        });
    }

    /// Notes the newly refused rows in the journal, and keeps only so many in memory as well.
    fn set_aside(&mut self, proxy: &Proxy, error: &anyhow::Error, in_memory: usize) {
        if self.refused == 0 {
            tracing::warn!("{error:#}. Until then, rows wait beside it");
        }
        for mut entry in self.entries.split_off(self.refused) {
            entry.state = None;
            let noted = proxy.owner.journal.note(&entry.call);
            if let Err(error) = &noted {
                tracing::error!("a row waits in memory only, so do not stop Bursar: {error}");
            }
            if noted.is_err() || self.entries.len() < in_memory {
                self.entries.push(entry);
                continue;
            }
            let begin = || {
                tracing::warn!(
                    "further rows wait on disk only, and will not be logged or exported"
                );
                (HashSet::new(), proxy.books.unbooked.begin())
            };
            self.on_disk.get_or_insert_with(begin).0.insert(entry.call.id);
        }
        self.refused = self.entries.len();
    }
}

impl Proxy {
    fn book<'a>(&self, calls: impl Iterator<Item = &'a Call> + Clone) -> Result<()> {
        self.ledger.book(calls.clone())?;
        self.owner.journal.mark_booked(calls.map(|call| call.id));
        self.gate.released.notify_waiters();
        Ok(())
    }
}

fn follow_up(proxy: &Arc<Proxy>, entry: &Entry) {
    let call = &entry.call;
    if call.purpose == Purpose::Free {
        return;
    }
    let project =
        if call.caller.project.is_empty() { "(no project)" } else { &call.caller.project };
    let cost = call.cost.map_or("unpriced".into(), |cost| cost.to_string());
    let (prompt, output) = (grouped(call.usage.tokens.prompt()), grouped(call.usage.tokens.output));
    tracing::info!(
        "{}",
        printable(&format!(
            "{project}: {} call to {}, {}: {prompt} tokens in, {output} out, {cost}",
            call.purpose.name(),
            call.model,
            call.ending.name()
        ))
    );
    let stored = call
        .conversation
        .zip(entry.state.as_ref())
        .map(|(id, state)| proxy.ledger.store_memory(id, state, call.at()));
    if let Err(error) = stored.transpose().and(notify::warn_of_thresholds(proxy, entry)) {
        tracing::warn!("cannot update the ledger after a call: {error:#}");
    }
}
