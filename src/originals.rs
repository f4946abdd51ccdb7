//! Tool output that was left out of a request, kept as plain files that an agent can read.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};

use crate::home::{Home, write_private};
use crate::time::{DAY, Millis};

/// What an agent finds in the place of an original that is gone.
const GONE: &str = "[bursar: this saved output has expired. Its marker names another way back.]\n";
/// The same as release 0.1.0 wrote it.
const GONE_0_1: &str =
    "[bursar: this saved output has expired. Repeat the call that produced it.]\n";
/// That notice outlives the original by this long.
const NOTICE_LIFE: Millis = 90 * DAY;
const ID_DIGITS: usize = 12;

pub struct Originals {
    folder: PathBuf,
}

/// An original or a notice. They sort by the time of writing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StoredFile {
    written: Millis,
    bytes: u64,
    path: PathBuf,
}

impl StoredFile {
    fn of(entry: fs::DirEntry) -> Option<Self> {
        let metadata = entry.metadata().ok()?;
        let written = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(Self {
            written: written.as_millis() as Millis,
            bytes: metadata.len(),
            path: entry.path(),
        })
    }

    fn is_notice(&self) -> bool {
        let has_its_size = [GONE, GONE_0_1].iter().any(|notice| notice.len() as u64 == self.bytes);
        has_its_size && fs::read_to_string(&self.path).is_ok_and(|text| is_notice(&text))
    }
}

fn is_notice(text: &str) -> bool {
    [GONE, GONE_0_1].contains(&text)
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
        let created = fs::File::options().write(true).create_new(true).mode(0o600).open(&path);
        let Ok(mut file) = created else {
            return write_private(&path, text.as_bytes());
        };
        let written = file.write_all(text.as_bytes());
        if written.is_err() {
            let _ = fs::remove_file(&path);
        }
        written
    }

    pub fn read(&self, id: &str) -> Result<String> {
        ensure!(
            id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "{id:?} is not the id of a saved output; give the 12 characters after `bursar expand` or `bursar-output/` in the note"
        );
        match fs::read_to_string(self.path(&id.to_ascii_lowercase())) {
            Ok(text) if !is_notice(&text) => Ok(text),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot read {}", self.path(id).display()))
            }
            _ => bail!(
                "the saved output {id} has expired or was purged; the agent can still get it from its conversation with `echo bursar-output/{id}`"
            ),
        }
    }

    /// Newest first.
    fn files(&self) -> io::Result<Vec<StoredFile>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut files: Vec<_> = entries.flatten().filter_map(StoredFile::of).collect();
        files.sort_unstable_by(|one, other| other.cmp(one));
        Ok(files)
    }

    /// Keeps the newest originals that were written after `oldest` and fit in `max_bytes`.
    pub fn expire(&self, oldest: Millis, max_bytes: u64) -> io::Result<()> {
        let mut total_bytes = 0;
        for file in self.files()? {
            if file.is_notice() {
                if file.written < oldest - NOTICE_LIFE {
                    fs::remove_file(&file.path)?;
                }
                continue;
            }
            total_bytes += file.bytes;
            if file.written < oldest || total_bytes > max_bytes {
                write_private(&file.path, GONE.as_bytes())?;
            }
        }
        Ok(())
    }

    /// Removes everything, and returns the number of files and their bytes.
    pub fn purge(&self) -> io::Result<(usize, u64)> {
        let files = self.files()?;
        for file in &files {
            fs::remove_file(&file.path)?;
        }
        Ok((files.len(), files.iter().map(|file| file.bytes).sum()))
    }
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
        assert!(originals.read("00000000000b").is_err());
        assert!(originals.read("00000000000c").is_ok());
        assert!(originals.read("../../secret").unwrap_err().to_string().contains("not the id"));
    }
}
