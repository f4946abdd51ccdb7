//! An index's folder. Its manifest names the one finished build, and is replaced in a single step.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Covers the table's columns, the chunking and the terms. An older index is rebuilt.
const FORMAT: u32 = 1;
const FILE: &str = "manifest.json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub root: PathBuf,
    /// The subfolder that holds the table.
    pub build: String,
    /// What made the vectors, if there are any.
    pub model: Option<String>,
    /// Counts the updates, so that other processes know to load them.
    pub revision: u64,
}

impl Manifest {
    pub fn new(root: PathBuf, build: String, model: Option<String>) -> Self {
        Self { format: FORMAT, root, build, model, revision: 0 }
    }
}

pub struct Folder {
    pub path: PathBuf,
}

pub fn create_private(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .with_context(|| format!("cannot create {}", folder.display()))
}

impl Folder {
    pub fn of(home: &Path, root: &Path) -> Self {
        let hash = xxh3_64(root.as_os_str().as_encoded_bytes());
        Self { path: home.join("index").join(format!("{hash:016x}")) }
    }

    pub fn exists(&self) -> bool {
        self.path.join(FILE).exists()
    }

    /// Waits for any other process that works on this index. The lock ends with the returned file.
    pub fn lock(&self) -> Result<File> {
        create_private(&self.path)?;
        let file = File::create(self.path.join("lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// `None` if there is no build that this version can use.
    pub fn manifest(&self) -> Result<Option<Manifest>> {
        let bytes = match fs::read(self.path.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            outcome => outcome?,
        };
        let Ok(manifest) = serde_json::from_slice::<Manifest>(&bytes) else { return Ok(None) };
        ensure!(
            manifest.format <= FORMAT,
            "the index is from a newer Bursar; upgrade this one, or run `bursar index --remove`"
        );
        Ok((manifest.format == FORMAT).then_some(manifest))
    }

    /// Also removes every other build, finished or not.
    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        let mut staged = tempfile::NamedTempFile::new_in(&self.path)?;
        staged.write_all(&serde_json::to_vec(manifest)?)?;
        staged.persist(self.path.join(FILE))?;
        for entry in fs::read_dir(&self.path)?.flatten() {
            let path = entry.path();
            if path.is_dir() && entry.file_name() != *manifest.build {
                fs::remove_dir_all(&path)
                    .with_context(|| format!("cannot remove the old build {}", path.display()))?;
            }
        }
        Ok(())
    }
}
