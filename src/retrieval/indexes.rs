//! The indexes on disk, and the folders that they cover.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;

use crate::agents::main_checkout;
use crate::home::Home;

pub struct Index {
    pub root: PathBuf,
    pub model: Option<String>,
    /// It is a worktree's, which began as a copy of its repository's.
    pub is_copy: bool,
    updated: SystemTime,
}

impl Index {
    /// A worktree is searched through a copy, which the indexer makes when it is first needed.
    pub fn serves(&self, checkout: &Path) -> bool {
        self.root == checkout || main_checkout(checkout).is_some_and(|main| main == self.root)
    }
}

#[derive(Deserialize)]
struct Manifest {
    root: PathBuf,
    model: Option<String>,
    copied_from: Option<PathBuf>,
}

/// Most recently updated first.
pub fn indexes(home: &Home) -> Vec<Index> {
    let Ok(entries) = std::fs::read_dir(home.data.join("index")) else { return Vec::new() };
    let mut found: Vec<Index> = entries.flatten().filter_map(|entry| read(&entry.path())).collect();
    found.sort_by_key(|index| Reverse(index.updated));
    found
}

fn read(folder: &Path) -> Option<Index> {
    let path = folder.join("manifest.json");
    let bytes = std::fs::read(&path).ok()?;
    let Manifest { root, model, copied_from } = serde_json::from_slice(&bytes).ok()?;
    let updated = path.metadata().ok()?.modified().ok()?;
    Some(Index { root, model, is_copy: copied_from.is_some(), updated })
}

/// The indexed folder that holds `folder`, or else its repository, or else itself.
pub fn root_for(home: &Home, folder: &Path) -> PathBuf {
    let all = indexes(home);
    let is_root = |folder: &&Path| {
        all.iter().any(|index| index.root == *folder) || folder.join(".git").exists()
    };
    folder.ancestors().find(is_root).unwrap_or(folder).to_owned()
}
