//! Books the calls in agents' logs. Some threads read the logs, and this one writes the ledger.

mod conversation;
mod importer;
mod misses;
mod pace;
mod reading;
mod summary;

use std::time::{Duration, Instant};

use anyhow::Result;

pub use summary::Summary;

use crate::digest::Digest;
use crate::home::Home;
use crate::ledger::Ledger;
use crate::logs::{self, Log};
use crate::settings::Config;
use importer::Importer;
use pace::ProxyWatch;
use reading::Queue;

/// `progress` is told the bytes that have been read, and the bytes to read in all.
pub fn import(
    mut logs: Vec<Log>,
    home: &Home,
    ledger: &Ledger,
    config: &Config,
    mut progress: impl FnMut(u64, u64),
) -> Result<Summary> {
    let found = logs.len();
    if !config.settings.titles {
        // So that they are read again for their titles, once those are wanted.
        for log in &mut logs {
            log.stamp = log.stamp.and(Digest::of("without titles"));
        }
    }
    let stamps = ledger.log_stamps()?;
    logs.retain(|log| stamps.get(&log.key()) != Some(&log.stamp));
    let mut importer = Importer::new(config, Summary::new(found, logs.len()));
    if logs.is_empty() {
        return Ok(importer.summary);
    }
    // What a stopped proxy has left is in the agents' logs too.
    ledger.recover(home)?;
    let all_bytes = logs.iter().map(|log| log.bytes).sum();
    progress(0, all_bytes);
    logs::oldest_first(&mut logs);

    std::thread::scope(|scope| {
        let mut queue = Queue::start(scope, &logs);
        let mut proxy = ProxyWatch::new(home);
        let mut next = queue.next(Duration::MAX)?;
        while next.is_some() {
            ledger.import(|writer| {
                let began = Instant::now();
                while let Some((log, batch)) = next.take() {
                    importer.book(writer, log, batch)?;
                    progress(queue.bytes_read, all_bytes);
                    if began.elapsed() < proxy.pace().work {
                        next = queue.next(proxy.pace().pause)?;
                    }
                }
                Ok(())
            })?;
            next = queue.next(Duration::MAX)?;
            if next.is_some() {
                std::thread::sleep(proxy.pace().pause);
            }
        }
        Ok(importer.summary)
    })
}
