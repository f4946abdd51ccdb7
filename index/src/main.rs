//! `bursar-index`: Bursar's code index. `bursar` runs it; its flags and JSON are no public interface.

mod chunk;
mod corpus;
mod embed;
mod files;
mod index;
mod manifest;
mod map;
mod mcp;
mod note;
mod options;
mod prior;
mod rank;
mod search;
mod serve;
mod store;
mod terms;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::{Value, json};

use embed::Embedder;
use index::{Index, Progress};
use note::note;
use options::Options;
use rank::Signals;

#[derive(Parser)]
#[command(
    version,
    about = "Bursar's code index. Use it through `bursar index`, `search` and `mcp`"
)]
struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Build or update an index, and print its size as JSON
    Index { root: PathBuf },
    /// Print the best chunks as JSON
    Search {
        root: PathBuf,
        query: String,
        #[arg(long, default_value_t = 10)]
        limit: usize,
        #[arg(long, default_value = "hybrid")]
        by: Signals,
    },
    /// Answer the proxy's questions, a line of JSON each, until standard input ends
    Serve,
    /// Serve MCP on standard input and output
    Mcp { root: PathBuf },
}

fn main() -> ExitCode {
    let Cli { options, command } = Cli::parse();
    match run(options, command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options, command: Command) -> Result<()> {
    match command {
        Command::Index { root } => run_index(&options, &root),
        Command::Search { root, query, limit, by } => {
            run_search(&options, &root, &query, limit, by)
        }
        Command::Serve => serve::serve(options),
        Command::Mcp { root } => mcp::serve(options, root),
    }
}

fn run_index(options: &Options, root: &Path) -> Result<()> {
    let mut index = Index::open(options, root)?;
    let changed = build(&mut index, options)?;
    print(&json!({
        "files": index.corpus.files.len(),
        "chunks": index.corpus.chunks.len(),
        "changed": changed,
        "model": index.model(),
    }))
}

/// Returns the number of files that changed.
fn build(index: &mut Index, options: &Options) -> Result<usize> {
    let mut embedder = Embedder::at_hand(options);
    let mut changed_before_fetch = 0;
    if embedder.is_none() && options.wants_vectors() {
        // Fetching a model takes a while, and text alone can be searched meanwhile.
        changed_before_fetch = index.refresh(None, Progress::Shown)?;
        match Embedder::fetch(options) {
            Ok(fetched) => embedder = Some(fetched),
            Err(error) => note(&format!("search will use text alone: {error:#}")),
        }
    }
    let changed = index.refresh(embedder.as_ref(), Progress::Shown)?;
    Ok(changed.max(changed_before_fetch))
}

fn run_search(
    options: &Options,
    root: &Path,
    query: &str,
    limit: usize,
    signals: Signals,
) -> Result<()> {
    let mut index = Index::open(options, root)?;
    ensure!(index.exists(), "{} has no index; run `bursar index` there first", root.display());
    let embedder = Embedder::at_hand(options);
    index.refresh(embedder.as_ref(), Progress::Hidden)?;
    let found = search::search(&index, embedder.as_ref(), query, limit, signals);
    if let Some(caveat) = &found.caveat {
        note(caveat);
    }
    print(&json!(found.hits))
}

fn print(answer: &Value) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{answer}")?)
}
