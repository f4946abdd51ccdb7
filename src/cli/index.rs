//! `bursar index`

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::{Reported, output};
use crate::home::Home;
use crate::retrieval;
use crate::settings::{Config, Overrides};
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
    let root = root(home, args.path)?;
    if args.remove {
        let index = retrieval::indexed(home).into_iter().find(|index| index.root == root);
        std::fs::remove_dir_all(
            index.with_context(|| format!("{} has no index", root.display()))?.folder,
        )?;
        output::line(&format!("Removed the index of {}.", root.display()));
        return Ok(());
    }
    let summary: Summary = answer(indexer(home)?.arg("index").arg(&root))?;
    let (files, chunks) = (counted(summary.files, "file"), counted(summary.chunks, "chunk"));
    output::line(&format!(
        "Indexed {}: {files} in {chunks}, {} new or changed.",
        root.display(),
        summary.changed
    ));
    output::line(&summary.model.map_or("Search uses text alone.".into(), |model| {
        format!("Search uses text and the vectors of {model}.")
    }));
    Ok(())
}

/// The folder that the user named, or the one that the current folder belongs to.
pub(super) fn root(home: &Home, named: Option<PathBuf>) -> Result<PathBuf> {
    match named {
        Some(path) => Ok(path.canonicalize().or_else(|_| std::path::absolute(&path))?),
        None => Ok(retrieval::root_for(home, &std::env::current_dir()?)),
    }
}

pub(super) fn indexer(home: &Home) -> Result<Command> {
    retrieval::command(home, &Config::load(home, &Overrides::default())?.settings.retrieval)
}

/// Runs the indexer, which prints its own progress and errors.
pub(super) fn answer<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    let output = command.stderr(Stdio::inherit()).output().context("cannot run bursar-index")?;
    match output.status.code() {
        Some(0) => serde_json::from_slice(&output.stdout)
            .context("bursar-index is of another version; run ./install again"),
        Some(_) => Err(Reported(1).into()),
        None => {
            anyhow::bail!("bursar-index was stopped ({}); run the command again", output.status)
        }
    }
}
