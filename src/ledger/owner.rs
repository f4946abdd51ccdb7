//! A running proxy's slot. It locks a file, which the system unlocks however the proxy ends, so
//! other proxies know whose calls are abandoned. Rows that the ledger cannot take wait in that file.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Seek, Write};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Call, Estimate, Ledger, Patience, all, book};
use crate::digest::Digest;
use crate::home::{Home, private_file};
use crate::time::Millis;

const COUNTER_BITS: u32 = 14;
const SLOT_BITS: u32 = 8;
const SPILL_FORMAT: u32 = 1;

pub fn time_of(call_id: i64) -> Millis {
    call_id >> (SLOT_BITS + COUNTER_BITS)
}

/// The lowest id that a call starting at that time can have.
pub fn first_id(at: Millis) -> i64 {
    at.clamp(0, i64::MAX >> (SLOT_BITS + COUNTER_BITS)) << (SLOT_BITS + COUNTER_BITS)
}

#[derive(Serialize, Deserialize)]
struct Spilled<C> {
    format: u32,
    call: C,
}

pub struct Owner {
    slot: u32,
    file: File,
    counter: AtomicU32,
}

impl Owner {
    fn try_claim(home: &Home, slot: u32) -> Result<Option<Self>> {
        let path = home.owners().join(slot.to_string());
        let file =
            private_file(&path).with_context(|| format!("cannot open {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => {
                Ok(Some(Self { slot, file, counter: AtomicU32::new(Digest::random().0 as u32) }))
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

    /// Keeps a row outside the ledger. Booking it twice does no harm.
    pub fn spill(&self, call: &Call) -> Result<()> {
        // The line break comes first, to end any line that a full disk cut short.
        let line = format!("\n{}", serde_json::to_string(&Spilled { format: SPILL_FORMAT, call })?);
        Ok((&self.file).write_all(line.as_bytes())?)
    }

    pub fn clear_spilled(&self) -> Result<()> {
        Ok(self.file.set_len(0)?)
    }

    fn spilled(&self) -> Result<Vec<Call>> {
        (&self.file).rewind()?;
        let lines = BufReader::new(&self.file).split(b'\n').collect::<Result<Vec<_>, _>>()?;
        let rows =
            lines.iter().filter_map(|line| serde_json::from_slice::<Spilled<Call>>(line).ok());
        Ok(rows.map(|row| row.call).collect())
    }
}

impl Ledger {
    /// Takes the first free slot, and books what its last owner left. If that must wait, the slot
    /// is passed over, to be recovered later.
    pub fn take_slot(&self, home: &Home) -> Result<Owner> {
        for slot in 0..1 << SLOT_BITS {
            if let Some(owner) =
                Owner::try_claim(home, slot)?.filter(|owner| self.recover_slot(owner).is_ok())
            {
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
            if let Some(dead) = Owner::try_claim(home, slot)? {
                recovered += self.recover_slot(&dead)?;
            }
        }
        Ok(recovered)
    }

    /// `owner` must have no call of its own under way.
    fn recover_slot(&self, owner: &Owner) -> Result<usize> {
        let sql = format!(
            "SELECT estimate FROM flights WHERE (id >> {COUNTER_BITS}) % {} = ?",
            1 << SLOT_BITS
        );
        let mut calls = owner.spilled()?;
        for estimate in
            self.read(|db| all(db, &sql, [owner.slot], |row| row.get::<_, String>(0)))?
        {
            calls.push(self.read(|db| serde_json::from_str::<Estimate>(&estimate)?.into_row(db))?);
        }
        if calls.is_empty() {
            return Ok(0);
        }
        // The spilled rows come first, so they overrule the estimates for the same calls.
        let booked = self.write(Patience::Brief, |db| {
            calls.iter().map(|call| Ok(usize::from(book::insert(db, call)?))).sum()
        })?;
        owner.clear_spilled()?;
        Ok(booked)
    }
}
