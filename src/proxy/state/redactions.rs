//! The replacements of secrets that are in force. Only their places are kept, never the secrets.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::{Mutex, RwLock};

use crate::digest::Digest;
use crate::ledger::{Ledger, Redaction};
use crate::transcript::Transcript;

pub struct Redactions {
    ledger: Arc<Ledger>,
    by_item: RwLock<HashMap<Digest, Redaction>>,
    read_up_to: Mutex<ReadPosition>,
}

/// The last redaction that was read, and from which ledger file.
#[derive(Clone, Copy, Default)]
struct ReadPosition {
    file_identity: Digest,
    number: i64,
}

impl Redactions {
    /// They are read at once, or a later fault of the ledger would let secrets through.
    pub fn load(ledger: Arc<Ledger>) -> Result<Self> {
        let redactions = Self { ledger, by_item: RwLock::default(), read_up_to: Mutex::default() };
        redactions.catch_up()?;
        Ok(redactions)
    }

    /// Loads those that are new in the ledger, as from another proxy. Blocks.
    pub fn catch_up(&self) -> Result<()> {
        let file_identity = self.ledger.file_identity()?;
        let read = *self.read_up_to.lock();
        let last_number = if read.file_identity == file_identity { read.number } else { 0 };
        for (number, item, redaction) in self.ledger.redactions_after(last_number)? {
            self.by_item.write().insert(item, redaction);
            *self.read_up_to.lock() = ReadPosition { file_identity, number };
        }
        Ok(())
    }

    /// It is in force even if it cannot be stored: a leak is worse than a lost cache. Blocks.
    pub fn add(&self, item: Digest, redaction: Redaction) {
        if let Err(error) = self.ledger.store_redaction(item, &redaction) {
            tracing::warn!("cannot store that: {error:#}");
        }
        self.by_item.write().entry(item).or_insert(redaction);
    }

    /// The redaction that is in force for each item that has one, by the item's index.
    pub fn of(&self, transcript: &Transcript) -> BTreeMap<usize, Redaction> {
        let by_item = self.by_item.read();
        if by_item.is_empty() {
            return BTreeMap::new();
        }
        let items = transcript.items.iter().enumerate();
        items
            .filter_map(|(index, item)| Some((index, by_item.get(&item.digest)?.clone())))
            .collect()
    }
}
