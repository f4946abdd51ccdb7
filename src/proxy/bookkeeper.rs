//! The thread that writes rows. When the ledger is locked or full, rows queue up and are not lost.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use anyhow::Result;

use super::activity::{Activity, Busy};
use super::{Proxy, notify, otlp};
use crate::budget::Budget;
use crate::ledger::Call;
use crate::text::{grouped, printable};

const RETRY: Duration = Duration::from_millis(200);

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

pub fn start(proxy: Arc<Proxy>, entries: Receiver<Entry>) -> Result<()> {
    let runtime = tokio::runtime::Handle::current();
    std::thread::Builder::new().name("bookkeeper".into()).spawn(move || {
        let _context = runtime.enter();
        while let Ok(first) = entries.recv() {
            let booked = book(&proxy, first, &entries);
            proxy.gate.released.notify_waiters();
            booked.iter().for_each(|entry| follow_up(&proxy, entry));
            otlp::export(&proxy, booked.iter().map(|entry| &entry.call));
        }
    })?;
    Ok(())
}

/// Books `first` and all that arrives meanwhile, however long the ledger takes to accept them.
fn book(proxy: &Proxy, first: Entry, entries: &Receiver<Entry>) -> Vec<Entry> {
    let (mut batch, mut spilled) = (vec![first], 0);
    loop {
        batch.extend(entries.try_iter());
        let Err(error) = proxy.ledger.book(batch.iter().map(|entry| &entry.call)) else { break };
        if spilled == 0 {
            tracing::warn!(
                "cannot write the ledger, so rows wait beside it until it can: {error:#}"
            );
        }
        for entry in &mut batch[spilled..] {
            entry.state = None;
            drop(
                proxy.owner.spill(&entry.call).inspect_err(|error| {
                    tracing::error!("a row now waits in memory only: {error:#}")
                }),
            );
        }
        spilled = batch.len();
        std::thread::sleep(RETRY);
    }
    if spilled > 0 {
        tracing::info!("the ledger has taken the rows that waited");
        drop(proxy.owner.clear_spilled());
    }
    batch
}

fn follow_up(proxy: &Arc<Proxy>, entry: &Entry) {
    let call = &entry.call;
    if call.purpose == crate::ledger::Purpose::Free {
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
