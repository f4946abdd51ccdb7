//! The code index, as the rest of Bursar sees it. `bursar-index` does the work, in its own process.

mod child;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

pub use child::Indexer;

use crate::home::Home;
use crate::settings::Retrieval;

const PROGRAM: &str = "bursar-index";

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

/// Beside this program, or on the `PATH`.
pub fn program() -> Result<PathBuf> {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(PROGRAM));
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = beside.into_iter().chain(
        std::env::split_paths(&on_path)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(PROGRAM)),
    );
    places
        .find(|path| path.is_file())
        .context("bursar-index is not installed; run ./install in Bursar's source folder")
}

pub fn command(home: &Home, settings: &Retrieval) -> Result<Command> {
    let mut command = Command::new(program()?);
    command.arg("--home").arg(&home.data).arg(format!("--model={}", settings.model));
    command.args(settings.endpoint.iter().map(|address| format!("--endpoint={}", address.shown())));
    Ok(command)
}
