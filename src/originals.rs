//! Tool output that was left out of a request, kept as plain files that an agent can read.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};

use crate::home::{Home, write_private};
use crate::time::{DAY, Millis};

/// What an agent finds in the place of an original that is gone.
const GONE: &str = "[bursar: this saved output has expired. Repeat the call that produced it.]\n";
/// That notice outlives the original by this long.
const NOTICE_LIFE: Millis = 90 * DAY;

pub struct Originals {
    folder: PathBuf,
}

impl Originals {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.originals() }
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.txt"))
    }

    pub fn store(&self, id: &str, text: &str) -> io::Result<()> {
        // Nothing names a new original until it is whole, so it needs no staging.
        let path = self.path(id);
        match fs::File::options().write(true).create_new(true).mode(0o600).open(&path) {
            Ok(mut file) => {
                file.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(&path)))
            }
            Err(_) => write_private(&path, text.as_bytes()),
        }
    }

    pub fn read(&self, id: &str) -> Result<String> {
        ensure!(
            id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "{id:?} is not the id of a saved output; give the 12 characters after `bursar expand` in the note"
        );
        match fs::read_to_string(self.path(&id.to_ascii_lowercase())) {
            Ok(text) if text != GONE => Ok(text),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot read {}", self.path(id).display()))
            }
            _ => bail!(
                "the saved output {id} has expired or was purged; repeat the call that produced it"
            ),
        }
    }

    /// Each file's time, size and path, newest first.
    fn files(&self) -> io::Result<Vec<(Millis, u64, PathBuf)>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            let written = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some((written.as_millis() as Millis, metadata.len(), entry.path()))
        };
        let mut files: Vec<_> = entries.flatten().filter_map(describe).collect();
        files.sort_unstable_by(|one, other| other.cmp(one));
        Ok(files)
    }

    /// Keeps the newest originals that were written after `oldest` and fit in `max_bytes`.
    pub fn expire(&self, oldest: Millis, max_bytes: u64) -> io::Result<()> {
        let mut kept = 0;
        for (written, bytes, path) in self.files()? {
            if !is_notice(&path, bytes) {
                kept += bytes;
                if written < oldest || kept > max_bytes {
                    write_private(&path, GONE.as_bytes())?;
                }
            } else if written < oldest - NOTICE_LIFE {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// Removes everything, and returns the number of files and their bytes.
    pub fn purge(&self) -> io::Result<(usize, u64)> {
        let files = self.files()?;
        files.iter().try_for_each(|(.., path)| fs::remove_file(path))?;
        Ok((files.len(), files.iter().map(|(_, bytes, _)| bytes).sum()))
    }
}

fn is_notice(path: &Path, bytes: u64) -> bool {
    bytes == GONE.len() as u64 && fs::read(path).is_ok_and(|text| text == GONE.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_originals_give_way_to_a_notice() {
        let folder = tempfile::tempdir().unwrap();
        let originals = Originals::new(&Home::at(folder.path()));
        for (id, age) in [("00000000000a", 30), ("00000000000b", 20), ("00000000000c", 10)] {
            originals.store(id, &"x".repeat(1000)).unwrap();
            let written = std::time::SystemTime::now() - std::time::Duration::from_secs(age);
            fs::File::open(originals.path(id)).unwrap().set_modified(written).unwrap();
        }
        originals.expire(0, 2500).unwrap();
        assert!(originals.read("00000000000a").unwrap_err().to_string().contains("expired"));
        assert_eq!(fs::read_to_string(originals.path("00000000000a")).unwrap(), GONE);
        assert!(originals.read("00000000000b").is_ok());

        originals.expire(crate::time::now() - 15_000, u64::MAX).unwrap();
        assert!(originals.read("00000000000b").is_err() && originals.read("00000000000c").is_ok());
        assert!(originals.read("../../secret").unwrap_err().to_string().contains("not the id"));
    }
}
