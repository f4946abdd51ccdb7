//! An index's folder. Its manifest names the build that is searched, and is replaced in a single step.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Covers the table's columns, the catalogue, the chunking and the terms. An older index is rebuilt.
const FORMAT: u32 = 2;
const FILE: &str = "manifest.json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub root: PathBuf,
    /// What makes the vectors, if there are any.
    pub model: Option<String>,
    /// When the settings that chose the model were read. `None` if it only stands in for theirs.
    #[serde(default)]
    pub chosen_at: Option<SystemTime>,
    /// Grows before each update, so that other processes load whatever part of it was made.
    pub revision: u64,
    /// For a worktree's index that nobody asked for, the checkout whose index it began as.
    #[serde(default)]
    pub copied_from: Option<PathBuf>,
}

impl Manifest {
    pub fn new(root: PathBuf) -> Self {
        Self { format: FORMAT, root, model: None, chosen_at: None, revision: 0, copied_from: None }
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

/// No reader and no crash meets half of it.
pub fn write_json(folder: &Path, name: &str, value: &impl Serialize) -> Result<()> {
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(&serde_json::to_vec(value)?)?;
    staged.persist(folder.join(name))?;
    Ok(())
}

impl Folder {
    pub fn of(home: &Path, root: &Path) -> Self {
        let hash = xxh3_64(root.as_os_str().as_encoded_bytes());
        Self { path: home.join("index").join(format!("{hash:016x}")) }
    }

    pub fn all(home: &Path) -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(home.join("index")).into_iter().flatten().flatten();
        entries.map(|entry| Self { path: entry.path() })
    }

    pub fn exists(&self) -> bool {
        self.path.join(FILE).exists()
    }

    /// The subfolder of that model's build. One that was interrupted is found there again.
    pub fn build(&self, model: Option<&str>) -> PathBuf {
        let hash = xxh3_64(model.unwrap_or_default().as_bytes());
        self.path.join(format!("build-{FORMAT}-{:08x}", hash as u32))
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
        let Ok(stored) = serde_json::from_slice::<serde_json::Value>(&bytes) else {
            return Ok(None);
        };
        ensure!(
            stored["format"].as_u64() <= Some(FORMAT.into()),
            "the index is from a newer Bursar; upgrade this one, or run `bursar index --remove`"
        );
        Ok(serde_json::from_value(stored)
            .ok()
            .filter(|manifest: &Manifest| manifest.format == FORMAT))
    }

    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        write_json(&self.path, FILE, manifest)
    }

    /// Removes each build but the manifest's, finished or not.
    pub fn remove_other_builds(&self, manifest: &Manifest) -> Result<()> {
        let kept = self.build(manifest.model.as_deref());
        for path in fs::read_dir(&self.path)?.flatten().map(|entry| entry.path()) {
            if path.is_dir() && path != kept {
                fs::remove_dir_all(&path)
                    .with_context(|| format!("cannot remove the old build {}", path.display()))?;
            }
        }
        Ok(())
    }

    /// Waits for any update that is under way.
    pub fn remove(&self) -> Result<()> {
        let _lock = self.lock()?;
        fs::remove_dir_all(&self.path)
            .with_context(|| format!("cannot remove {}", self.path.display()))
    }
}
