//! A proxy's own file of rows that the ledger may not have yet. A line costs one system call, so a
//! call is noted here before its agent has the end of the answer. Of a call's lines the last counts.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::call::Call;

const FORMAT: u32 = 1;
/// So much is set aside on the disk, for when that is full.
const RESERVED_BYTES: u64 = 2 << 20;
/// While rows pile up, little would be gained by writing them again. So a journal is left alone
/// until it has this many bytes for each.
const TIDY_BYTES_PER_ROW: u64 = RESERVED_BYTES / 8;

#[derive(Serialize, Deserialize)]
struct Line<C> {
    format: u32,
    call: C,
}

pub struct Journal {
    file: File,
    /// The calls that are noted and not booked. Its lock also guards the file.
    waiting: Mutex<HashSet<i64>>,
}

impl Journal {
    pub(super) fn new(file: File) -> Self {
        Self { file, waiting: Mutex::default() }
    }

    /// Booking a row twice does no harm.
    pub fn note(&self, call: &Call) -> io::Result<()> {
        let line = encode_line(call)?;
        let mut waiting = self.waiting.lock();
        waiting.insert(call.id);
        (&self.file).write_all(&line)
    }

    pub fn mark_booked(&self, calls: impl IntoIterator<Item = i64>) {
        let mut waiting = self.waiting.lock();
        for id in calls {
            waiting.remove(&id);
        }
    }

    /// The last row of each wanted call.
    pub fn rows(&self, wanted: impl Fn(i64) -> bool) -> io::Result<Vec<Call>> {
        let _writers = self.waiting.lock();
        self.read(wanted)
    }

    fn read(&self, wanted: impl Fn(i64) -> bool) -> io::Result<Vec<Call>> {
        (&self.file).rewind()?;
        let mut rows = BTreeMap::new();
        for line in BufReader::new(&self.file).split(b'\n') {
            let Ok(Line { call, .. }) = serde_json::from_slice::<Line<Call>>(&line?) else {
                continue;
            };
            if wanted(call.id) {
                rows.insert(call.id, call);
            }
        }
        Ok(rows.into_values().collect())
    }

    /// Drops the rows that have been booked.
    pub fn tidy(&self) -> io::Result<()> {
        let waiting = self.waiting.lock();
        let bytes = self.file.metadata()?.len();
        if bytes == 0 || bytes < TIDY_BYTES_PER_ROW * waiting.len() as u64 {
            return Ok(());
        }
        let kept =
            if waiting.is_empty() { Vec::new() } else { self.read(|id| waiting.contains(&id))? };
        self.file.set_len(0)?;
        self.reserve_space();
        for call in &kept {
            (&self.file).write_all(&encode_line(call)?)?;
        }
        Ok(())
    }

    pub(super) fn reserve_space(&self) {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags, fallocate};
            _ = fallocate(&self.file, FallocateFlags::KEEP_SIZE, 0, RESERVED_BYTES);
        }
    }
}

fn encode_line(call: &Call) -> io::Result<Vec<u8>> {
    // The line break comes first, to end any line that a full disk cut short.
    let mut line = vec![b'\n'];
    serde_json::to_writer(&mut line, &Line { format: FORMAT, call })?;
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tidying_keeps_the_last_line_of_each_call_that_waits() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::new(crate::home::private_file(&folder.path().join("0")).unwrap());
        for (id, duration_ms) in (0..2000).map(|id| (id, 1)).chain([(7, 2)]) {
            journal.note(&Call { id, duration_ms, ..Call::default() }).unwrap();
        }
        journal.mark_booked((0..2000).filter(|id| *id != 7));
        journal.tidy().unwrap();
        let rows = journal.rows(|_| true).unwrap();
        assert_eq!(rows.iter().map(|row| (row.id, row.duration_ms)).collect::<Vec<_>>(), [(7, 2)]);
        journal.mark_booked([7]);
        journal.tidy().unwrap();
        assert_eq!(journal.file.metadata().unwrap().len(), 0);
    }
}
