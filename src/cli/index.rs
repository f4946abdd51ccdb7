//! `bursar index`

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::indexer::{answer, indexer, root};
use super::output;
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
