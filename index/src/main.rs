//! `bursar-index`: Bursar's code index. `bursar` runs it; its flags and JSON are no public interface.

mod chunk;
mod corpus;
mod embed;
mod files;
mod index;
mod manifest;
mod map;
mod mcp;
mod options;
mod rank;
mod search;
mod serve;
mod store;
mod terms;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::json;

use embed::Embedder;
use index::Index;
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

/// A line on standard error, without anything that could steer a terminal.
pub fn note(text: &str) {
    drop(writeln!(std::io::stderr(), "bursar: {}", text.replace(char::is_control, " ")));
}

fn run(options: Options, command: Command) -> Result<()> {
    let answer = match command {
        Command::Index { root } => {
            let mut index = Index::open(&options, &root)?;
            let changed = build(&mut index, &options)?;
            json!({"files": index.corpus.files.len(), "chunks": index.corpus.chunks.len(), "changed": changed, "model": index.model()})
        }
        Command::Search { root, query, limit, by } => {
            let mut index = Index::open(&options, &root)?;
            ensure!(
                index.exists(),
                "{} has no index; run `bursar index` there first",
                root.display()
            );
            let embedder = Embedder::at_hand(&options);
            index.refresh(embedder.as_ref(), false)?;
            let found = search::search(&index, embedder.as_ref(), &query, limit, by);
            found.caveat.iter().for_each(|caveat| note(caveat));
            json!(found.hits)
        }
        Command::Serve => return serve::serve(options),
        Command::Mcp { root } => return mcp::serve(options, root),
    };
    Ok(writeln!(std::io::stdout(), "{answer}")?)
}

/// Returns the number of files that changed.
fn build(index: &mut Index, options: &Options) -> Result<usize> {
    let (mut embedder, mut changed) = (Embedder::at_hand(options), 0);
    if embedder.is_none() && options.wants_vectors() {
        // Fetching a model takes a while, and text alone can be searched meanwhile.
        changed = index.refresh(None, true)?;
        embedder = Embedder::fetch(options)
            .inspect_err(|error| note(&format!("search will use text alone: {error:#}")))
            .ok();
    }
    Ok(index.refresh(embedder.as_ref(), true)?.max(changed))
}
