//! `bursar index`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{indexer, output};
use crate::home::Home;
use crate::retrieval;
use crate::text::counted;

/// Index a repository, so that its code can be searched and attached to prompts
#[derive(clap::Args)]
pub struct Args {
    /// By default, the repository of the current folder
    path: Option<PathBuf>,
    /// Delete its index, which also ends the attaching
    #[arg(long)]
    remove: bool,
}

#[derive(serde::Deserialize)]
struct Summary {
    files: u64,
    chunks: u64,
    changed: u64,
    model: Option<String>,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let root = indexer::root(home, args.path)?;
    if args.remove { remove(home, &root) } else { update(home, &root) }
}

fn remove(home: &Home, root: &Path) -> Result<()> {
    let index = retrieval::indexes(home).into_iter().find(|index| index.root == root);
    let index = index.with_context(|| format!("{} has no index", root.display()))?;
    std::fs::remove_dir_all(index.folder)?;
    output::line(&format!("Removed the index of {}.", root.display()));
    Ok(())
}

fn update(home: &Home, root: &Path) -> Result<()> {
    let mut command = indexer::command(home)?;
    command.arg("index").arg(root);
    let summary: Summary = indexer::answer(command)?;
    output::line(&format!(
        "Indexed {}: {} in {}, {} new or changed.",
        root.display(),
        counted(summary.files, "file"),
        counted(summary.chunks, "chunk"),
        summary.changed
    ));
    match summary.model {
        Some(model) => output::line(&format!("Search uses text and the vectors of {model}.")),
        None => output::line("Search uses text alone."),
    }
    Ok(())
}
