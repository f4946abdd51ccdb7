//! The indexes on disk, and the folders that they cover.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::home::Home;

/// An index that the user has made.
pub struct Indexed {
    pub root: PathBuf,
    pub folder: PathBuf,
    pub model: Option<String>,
}

/// Most recently updated first.
pub fn indexed(home: &Home) -> Vec<Indexed> {
    #[derive(Deserialize)]
    struct Manifest {
        root: PathBuf,
        model: Option<String>,
    }
    let read = |folder: PathBuf| {
        let path = folder.join("manifest.json");
        let Manifest { root, model } = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
        Some((path.metadata().ok()?.modified().ok()?, Indexed { root, folder, model }))
    };
    let folders = std::fs::read_dir(home.data.join("index")).into_iter().flatten().flatten();
    let mut found: Vec<_> = folders.filter_map(|entry| read(entry.path())).collect();
    found.sort_by_key(|(updated, _)| std::cmp::Reverse(*updated));
    found.into_iter().map(|(_, index)| index).collect()
}

/// The indexed folder that holds `folder`, or else its repository, or else itself.
pub fn root_for(home: &Home, folder: &Path) -> PathBuf {
    let all = indexed(home);
    let is_root = |folder: &&Path| {
        all.iter().any(|index| index.root == *folder) || folder.join(".git").exists()
    };
    folder.ancestors().find(is_root).unwrap_or(folder).to_owned()
}
