//! A running proxy's slot. It locks its journal, which the system unlocks however the proxy ends, so
//! other proxies know whose calls are abandoned.

use super::ids::{COUNTER_BITS, SLOT_BITS, first_id};
use std::fs::TryLockError;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, anyhow, bail};

use super::journal::Journal;
use crate::digest::Digest;
use crate::home::{Home, private_file};
use crate::ledger::Call;
use crate::ledger::Estimate;
use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::calls::book;
use crate::ledger::sql::all;
use crate::time::Millis;

pub struct ProxySlot {
    slot: u32,
    pub journal: Journal,
    counter: AtomicU32,
}

impl ProxySlot {
    fn try_claim(home: &Home, slot: u32) -> Result<Option<Self>> {
        let path = home.owners().join(slot.to_string());
        let file = private_file(&path).map_err(|error| {
            let path = path.display();
            anyhow!("cannot open the journal {path}: {error}. Make it and its folder writable")
        })?;
        match file.try_lock() {
            Ok(()) => {
                let counter = AtomicU32::new(Digest::random().0 as u32);
                Ok(Some(Self { slot, journal: Journal::new(file), counter }))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }

    /// Unique among all proxies on this ledger, and ordered by time.
    pub fn call_id(&self, at: Millis) -> i64 {
        let counter = self.counter.fetch_add(1, Ordering::Relaxed) % (1 << COUNTER_BITS);
        first_id(at) | i64::from(self.slot << COUNTER_BITS | counter)
    }
}

impl Ledger {
    /// Takes the first free slot, and books what its last owner left. If that must wait, the slot
    /// is passed over, to be recovered later.
    pub fn take_slot(&self, home: &Home) -> Result<ProxySlot> {
        for slot in 0..1 << SLOT_BITS {
            let Some(owner) = ProxySlot::try_claim(home, slot)? else { continue };
            if self.book_left(&owner, &self.left_by(&owner)?).is_ok() {
                owner.journal.reserve_space();
                return Ok(owner);
            }
        }
        bail!("{} proxies already share {}; stop one", 1 << SLOT_BITS, home.data.display())
    }

    /// Books what proxies that have died left behind, and returns the number of calls.
    pub fn recover(&self, home: &Home) -> Result<usize> {
        let entries = std::fs::read_dir(home.owners()).into_iter().flatten().flatten();
        let slots = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut recovered = 0;
        for slot in slots.filter(|slot| *slot < 1 << SLOT_BITS) {
            if let Some(dead) = ProxySlot::try_claim(home, slot)? {
                recovered += self.book_left(&dead, &self.left_by(&dead)?)?;
            }
        }
        Ok(recovered)
    }

    /// `owner` must have no call of its own under way.
    fn left_by(&self, owner: &ProxySlot) -> Result<Vec<Call>> {
        let sql = format!(
            "SELECT estimate FROM flights WHERE (id >> {COUNTER_BITS}) % {} = ?",
            1 << SLOT_BITS
        );
        // The journal's rows come first, so they overrule the estimates for the same calls.
        let mut calls = owner.journal.rows(|_| true)?;
        self.read(|db| {
            for estimate in all(db, &sql, [owner.slot], |row| row.get::<_, String>(0))? {
                calls.push(serde_json::from_str::<Estimate>(&estimate)?.into_row(db)?);
            }
            Ok(calls)
        })
    }

    /// Returns how many of the calls the ledger did not have.
    fn book_left(&self, owner: &ProxySlot, calls: &[Call]) -> Result<usize> {
        if calls.is_empty() {
            return Ok(0);
        }
        let booked = self.write(LockWait::Brief, |db| {
            calls.iter().map(|call| Ok(usize::from(book::insert(db, call)?))).sum()
        })?;
        owner.journal.tidy()?;
        Ok(booked)
    }
}
