//! The saved output, kept within the room and the age that the settings allow.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};

use crate::home::Home;
use crate::originals::Originals;
use crate::planner::Original;
use crate::settings::Storage;
use crate::time::{DAY, Millis};

pub struct OriginalStore {
    files: Originals,
    bytes_since_expiry: AtomicU64,
}

impl OriginalStore {
    pub fn new(home: &Home) -> Self {
        Self { files: Originals::new(home), bytes_since_expiry: AtomicU64::default() }
    }

    pub fn store(&self, originals: &[Original], storage: &Storage) -> Result<()> {
        let bytes: u64 = originals.iter().map(|original| original.text.len() as u64).sum();
        ensure!(
            bytes <= max_bytes(storage),
            "what it would leave out does not fit in storage.originals_mb"
        );
        for original in originals {
            self.files.store(&original.id, &original.text)?;
        }
        self.bytes_since_expiry.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// Whether a twentieth of the room has been filled since the last expiry.
    pub fn has_grown(&self, storage: &Storage) -> bool {
        self.bytes_since_expiry.load(Relaxed) > max_bytes(storage) / 20
    }

    pub fn expire(&self, storage: &Storage, now: Millis) -> Result<()> {
        self.bytes_since_expiry.store(0, Relaxed);
        let oldest = now - i64::from(storage.originals_days) * DAY;
        Ok(self.files.expire(oldest, max_bytes(storage))?)
    }
}

fn max_bytes(storage: &Storage) -> u64 {
    u64::from(storage.originals_mb) << 20
}
