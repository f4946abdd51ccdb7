//! A running proxy's slot. It locks its journal, which the system unlocks however the proxy ends, so
//! other proxies know whose calls are abandoned.

use std::fs::TryLockError;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, anyhow, bail};

use super::book::book_all;
use super::call::{Call, Ending};
use super::ids::{self, SLOTS};
use super::journal::Journal;
use crate::digest::Digest;
use crate::home::{Home, private_file};
use crate::ledger::budgets::holds;
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::team::holders;
use crate::time::Millis;

pub struct ProxySlot {
    number: u32,
    pub journal: Journal,
    counter: AtomicU32,
}

impl ProxySlot {
    /// `None` if a running proxy has the slot.
    fn try_claim(home: &Home, number: u32) -> Result<Option<Self>> {
        let path = home.journals().join(number.to_string());
        let file = private_file(&path).map_err(|error| {
            let path = path.display();
            anyhow!("cannot open the journal {path}: {error}. Make it and its folder writable")
        })?;
        match file.try_lock() {
            Ok(()) => {
                let counter = AtomicU32::new(Digest::random().0 as u32);
                Ok(Some(Self { number, journal: Journal::new(file), counter }))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }

    /// Unique among all proxies on this ledger, and ordered by time.
    pub fn call_id(&self, at: Millis) -> i64 {
        let counter = self.counter.fetch_add(1, Ordering::Relaxed);
        ids::call_id(at, self.number, counter)
    }
}

impl Ledger {
    /// Notes that this proxy is about to take leases under that id, and no longer under any other.
    pub fn add_holder(&self, slot: &ProxySlot, id: i64) -> Result<()> {
        self.write(LockWait::Long, |db| {
            holders::end(db, slot.number)?;
            holders::add(db, slot.number, id)
        })
    }

    /// Takes the first free slot, and books what its last proxy left. If that must wait, the slot
    /// is passed over, to be recovered later.
    pub fn take_slot(&self, home: &Home) -> Result<ProxySlot> {
        for number in 0..SLOTS {
            let Some(slot) = ProxySlot::try_claim(home, number)? else { continue };
            let abandoned = self.abandoned_calls(&slot)?;
            if self.book_abandoned(&slot, &abandoned).is_ok() {
                slot.journal.reserve_space();
                return Ok(slot);
            }
        }
        bail!("{SLOTS} proxies already share {}; stop one", home.data.display())
    }

    /// Books what proxies that have died left behind, and returns the number of calls.
    pub fn recover(&self, home: &Home) -> Result<usize> {
        let mut recovered = 0;
        for number in slots_with_journals(home) {
            if let Some(slot) = ProxySlot::try_claim(home, number)? {
                let abandoned = self.abandoned_calls(&slot)?;
                recovered += self.book_abandoned(&slot, &abandoned)?;
            }
        }
        Ok(recovered)
    }

    pub fn has_running_proxy(home: &Home) -> bool {
        slots_with_journals(home)
            .any(|number| matches!(ProxySlot::try_claim(home, number), Ok(None)))
    }

    /// `slot` must have no call of its own under way.
    fn abandoned_calls(&self, slot: &ProxySlot) -> Result<Vec<Call>> {
        let noted = slot.journal.rows(|_| true)?.into_iter();
        let (ended, under_way) = noted.partition(|call| call.ending != Ending::Crashed);
        let estimated = self.read(|db| holds::estimated_calls(db, slot.number))?;
        // Of a call's rows the first counts, and the ledger's estimate is better than the journal's.
        Ok([ended, estimated, under_way].concat())
    }

    /// Returns how many of the calls the ledger did not have.
    fn book_abandoned(&self, slot: &ProxySlot, calls: &[Call]) -> Result<usize> {
        if calls.is_empty() && !self.read(|db| holders::is_open(db, slot.number))? {
            return Ok(0);
        }
        let booked = self.write(LockWait::Brief, |db| {
            holders::end(db, slot.number)?;
            book_all(db, calls)
        })?;
        slot.journal.tidy()?;
        Ok(booked)
    }
}

fn slots_with_journals(home: &Home) -> impl Iterator<Item = u32> {
    let journals = std::fs::read_dir(home.journals()).into_iter().flatten();
    let numbers = journals.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    numbers.filter(|number| *number < SLOTS)
}
