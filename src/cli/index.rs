//! `bursar index`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{indexer, output};
use crate::home::Home;
use crate::text::counted;

/// Index a repository, so that its code can be searched, and prompts get hints of where to look
#[derive(clap::Args)]
pub struct Args {
    /// By default, the repository of the current folder
    path: Option<PathBuf>,
    /// Delete its index, which also ends the hints
    #[arg(long)]
    remove: bool,
}

#[derive(serde::Deserialize)]
struct Summary {
    files: u64,
    chunks: u64,
    changed: u64,
    model: Option<String>,
    without_vectors: u64,
    left_out: Vec<LeftOut>,
}

/// The files and folders that are left out for one reason.
#[derive(serde::Deserialize)]
struct LeftOut {
    why: String,
    count: usize,
    examples: Vec<String>,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let root = indexer::root(home, args.path)?;
    if args.remove { remove(home, &root) } else { update(home, &root) }
}

fn remove(home: &Home, root: &Path) -> Result<()> {
    let mut command = indexer::command(home)?;
    command.arg("remove").arg(root);
    indexer::answer::<()>(command)?;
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
    if summary.without_vectors > 0 {
        let files = counted(summary.without_vectors, "file");
        output::line(&format!("Found by text alone, until the model can be had: {files}."));
    }
    if !summary.left_out.is_empty() {
        output::line("Left out:");
    }
    for LeftOut { why, count, examples } in summary.left_out {
        let others = count - examples.len();
        let more = if others > 0 { format!(", and {others} more") } else { String::new() };
        output::line(&format!("  {why}: {}{more}", examples.join(", ")));
    }
    Ok(())
}
