//! Reads logs on other threads, into steps that hold no text.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::Scope;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::agents::Title;
use crate::attribution::LoggedItem;
use crate::logs::{self, Block, Damage, Log, LoggedCall, Sink, Step};
use crate::transcript::ItemStream;

const MAX_READERS: usize = 4;
const READER_NICENESS: i32 = 5;
/// These two bound the memory that reading ahead takes.
const STEPS_PER_BATCH: usize = 250;
const BATCHES_AHEAD: usize = 48;

pub type ItemStep = Step<Vec<LoggedItem>>;

/// A stretch of one log.
#[derive(Default)]
pub struct Batch {
    pub steps: Vec<ItemStep>,
    pub revisions: Vec<LoggedCall>,
    /// Set on a log's last batch.
    pub end: Option<End>,
}

pub struct End {
    /// By session, in the order in which they were given.
    pub titles: Vec<(String, Title)>,
    pub outcome: Result<Damage>,
}

/// The batches of all logs, in the logs' order.
pub struct Queue<'a> {
    /// The first reader takes the first log, the next the second, and so on in turn.
    readers: Vec<Receiver<Batch>>,
    logs: &'a [Log],
    next_log: usize,
    /// Of the logs that have been handed on whole.
    pub bytes_read: u64,
}

impl<'a> Queue<'a> {
    pub fn start(scope: &'a Scope<'a, '_>, logs: &'a [Log]) -> Self {
        let readers = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_READERS);
        let start_reader = |number: usize| {
            let (sender, receiver) = sync_channel(BATCHES_AHEAD);
            scope.spawn(move || {
                // The one thread that writes sets the pace, so the readers give way to it.
                let _ = rustix::process::nice(READER_NICENESS);
                logs.iter().skip(number).step_by(readers).all(|log| read(log, &sender))
            });
            receiver
        };
        Self { readers: (0..readers).map(start_reader).collect(), logs, next_log: 0, bytes_read: 0 }
    }

    /// `None` at the end, and if no batch has come within that time.
    pub fn next(&mut self, wait: Duration) -> Result<Option<(&'a Log, Batch)>> {
        let Some(log) = self.logs.get(self.next_log) else { return Ok(None) };
        let batch = match self.readers[self.next_log % self.readers.len()].recv_timeout(wait) {
            Err(RecvTimeoutError::Timeout) => return Ok(None),
            received => received.with_context(|| format!("cannot read {}", log.path.display()))?,
        };
        if batch.end.is_some() {
            self.next_log += 1;
            self.bytes_read += log.bytes;
        }
        Ok(Some((log, batch)))
    }
}

/// Returns false once the import has stopped.
fn read(log: &Log, sender: &SyncSender<Batch>) -> bool {
    let mut sink = Batcher {
        sender,
        batch: Batch::default(),
        titles: Vec::new(),
        items: ItemStream::default(),
    };
    let outcome = logs::read(log, &mut sink);
    let end = End { titles: sink.titles, outcome };
    sender.send(Batch { end: Some(end), ..sink.batch }).is_ok()
}

struct Batcher<'a> {
    sender: &'a SyncSender<Batch>,
    batch: Batch,
    titles: Vec<(String, Title)>,
    items: ItemStream,
}

impl Sink for Batcher<'_> {
    type Kept = Vec<LoggedItem>;

    fn keep(&mut self, Block { dialect, side, json }: Block) -> Self::Kept {
        dialect.read_block(side, json, &mut self.items).iter().map(LoggedItem::of).collect()
    }

    fn step(&mut self, step: ItemStep) {
        self.batch.steps.push(step);
        if self.batch.steps.len() >= STEPS_PER_BATCH {
            drop(self.sender.send(std::mem::take(&mut self.batch)));
        }
    }

    fn revision(&mut self, call: LoggedCall) {
        self.batch.revisions.push(call);
    }

    fn title(&mut self, session: &str, title: Title) {
        // Claude Code logs its title again and again.
        let is_repeat = |(of, last): &(String, Title)| of == session && *last == title;
        if !self.titles.last().is_some_and(is_repeat) {
            self.titles.push((session.to_owned(), title));
        }
    }
}
