//! `bursar-index`: Bursar's code index. `bursar` runs it; its flags and JSON are no public interface.

mod build;
mod chunk;
mod embed;
mod file_name;
mod files;
mod guard;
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
mod summary;
mod terms;
mod worktree;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::{Value, json};

use embed::Embedder;
use index::Index;
use manifest::Folder;
use note::note;
use options::Options;
use search::{Search, Signals};

#[derive(Parser)]
#[command(
    version,
    about = "Bursar's code index. Use it through `bursar index`, `search` and `mcp`"
)]
struct Cli {
    #[command(flatten)]
    options: Options,
    /// Stop when standard input ends, as it does with the parent process
    #[arg(long, env = "BURSAR_ENDS_WITH_INPUT")]
    ends_with_input: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Build or update an index, and print its size as JSON
    Index { root: PathBuf },
    /// Delete an index, whole or not
    Remove { root: PathBuf },
    /// Print the best chunks as JSON
    Search {
        root: PathBuf,
        #[command(flatten)]
        search: Search,
    },
    /// Answer the proxy's questions, a line of JSON each, until standard input ends
    Serve {
        /// The size of the map to have ready
        #[arg(long, default_value_t = 0)]
        map_bytes: usize,
    },
    /// Serve MCP on standard input and output
    Mcp { root: PathBuf },
}

fn main() -> ExitCode {
    let Cli { options, ends_with_input, command } = Cli::parse();
    if ends_with_input {
        std::thread::spawn(|| {
            drop(std::io::stdin().read_line(&mut String::new()));
            std::process::exit(1);
        });
    }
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
        Command::Index { root } => run_index(&Options { is_asked_for: true, ..options }, &root),
        Command::Remove { root } => run_remove(&options, &root),
        Command::Search { root, search } => run_search(&options, &root, &search),
        Command::Serve { map_bytes } => serve::serve(options, map_bytes),
        Command::Mcp { root } => mcp::serve(options, root),
    }
}

fn run_index(options: &Options, root: &Path) -> Result<()> {
    let mut index = Index::open(options, root)?;
    let mut embedder = Embedder::at_hand(options);
    let mut changed_before_fetch = 0;
    if embedder.is_none() && options.wants_vectors() {
        // Fetching a model takes a while, and text alone can be searched meanwhile.
        changed_before_fetch = index.refresh(&index.list(), None)?.changed;
        embedder = Embedder::fetch(options).inspect_err(tell_of_text_alone).ok();
    }
    if let Some(embedder) = &embedder {
        drop(embedder.width().inspect_err(tell_of_text_alone));
    }
    let listing = index.list();
    let refreshed = index.refresh(&listing, embedder.as_ref())?;
    let changed = refreshed.changed.max(changed_before_fetch);
    print(&summary::summary(&refreshed, &listing, embedder.as_ref(), changed))
}

fn tell_of_text_alone(error: &anyhow::Error) {
    note(&format!("search will use text alone: {error:#}"));
}

fn run_remove(options: &Options, root: &Path) -> Result<()> {
    let folder = Folder::of(&options.home, root);
    ensure!(folder.path.exists(), "{} has no index", root.display());
    folder.remove()?;
    worktree::remove_copies(&options.home, |copy| copy.copied_from.as_deref() == Some(root));
    print(&Value::Null)
}

fn run_search(options: &Options, root: &Path, search: &Search) -> Result<()> {
    let mut index = Index::open(options, root)?;
    let at_hand = || (search.by != Signals::Text).then(|| Embedder::at_hand(options)).flatten();
    let (listing, embedder) = rayon::join(|| index.list(), at_hand);
    let found = search::search(&mut index, &listing, embedder.as_ref(), search)?;
    for caveat in &found.caveats {
        note(caveat);
    }
    print(&json!(found.hits))
}

fn print(answer: &Value) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{answer}")?)
}
