//! `bursar mcp`

use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::indexer;
use crate::home::Home;

/// Serve code search and `expand` to an agent, as an MCP server on standard input and output
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude mcp add bursar -- bursar mcp")]
pub struct Args {
    /// By default, the repository of the current folder
    #[arg(long, value_name = "PATH")]
    root: Option<PathBuf>,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let mut command = indexer::command(home)?;
    command.arg("mcp").arg(indexer::root(home, args.root)?);
    // `exec` returns only if it fails.
    let error = command.exec();
    Err(error).context("cannot run bursar-index")
}
