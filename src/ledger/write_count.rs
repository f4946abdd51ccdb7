//! Counts the writes of other processes, so that a proxy need not ask SQLite for each request whether
//! what it has in memory still holds. Each write adds a byte to a file, whose size takes one system call to read.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::digest::Digest;
use crate::home::private_file;

/// At this size the file is begun again.
const MAX_BYTES: u64 = 1 << 20;

pub struct WriteCount {
    path: PathBuf,
    /// This process's own. Its lock makes the file and the number change together.
    own: Mutex<u64>,
}

impl WriteCount {
    pub fn beside(ledger: &Path) -> Self {
        Self { path: ledger.with_extension("writes"), own: Mutex::default() }
    }

    /// To be called after a commit, and before anyone is told of it.
    pub fn add_one(&self) {
        let mut own = self.own.lock();
        match private_file(&self.path).and_then(|mut file| file.write_all(b".")) {
            Ok(()) => *own += 1,
            // Without the file, all others ask SQLite.
            Err(_) => drop(std::fs::remove_file(&self.path)),
        }
    }

    /// Changes whenever another process has written. `None` if that cannot be told.
    pub fn of_others(&self) -> Option<Digest> {
        let own = self.own.lock();
        let file = self.path.metadata().ok()?;
        if file.len() > MAX_BYTES {
            drop(std::fs::remove_file(&self.path));
            return None;
        }
        let created =
            file.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let identity =
            Digest(file.ino()).and(Digest(created.unwrap_or_default().as_nanos() as u64));
        Some(identity.and(Digest(file.len().wrapping_sub(*own))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_writes_of_others_change_it() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, theirs] = [(); 2].map(|()| WriteCount::beside(&folder.path().join("ledger.db")));
        assert_eq!(ours.of_others(), None);
        ours.add_one();
        let before = ours.of_others().unwrap();
        ours.add_one();
        assert_eq!(ours.of_others(), Some(before));
        theirs.add_one();
        assert_ne!(ours.of_others().unwrap(), before);
    }
}
