//! `bursar search`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{indexer, output};
use crate::home::Home;
use crate::planner::Hit;
use crate::retrieval;
use crate::text::clip;

const LINES_SHOWN: usize = 6;
const MAX_LINE_CHARS: usize = 110;

/// Search an indexed repository, by meaning or by name
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar search how are refunds rounded\n  bursar search --json CartService\n  bursar search --path src/billing --language python rounding"
)]
pub struct Args {
    #[arg(required = true)]
    query: Vec<String>,
    /// By default, the repository of the current folder
    #[arg(long, value_name = "PATH")]
    root: Option<PathBuf>,
    /// The most results to give
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// What to rank by
    #[arg(long, default_value = "hybrid", value_parser = ["hybrid", "text", "vectors"])]
    by: String,
    /// Only in this file or folder, in which * stands for any text; give it again for more
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only in this language, or in files with this extension; give it again for more
    #[arg(long = "language", value_name = "NAME", alias = "lang", value_delimiter = ',')]
    languages: Vec<String>,
    /// Print JSON, with each chunk's whole text
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let root = indexer::root(home, args.root)?;
    refuse_part_of_index(home, &root)?;
    let mut command = indexer::command(home)?;
    command
        .arg("search")
        .arg(format!("--limit={}", args.limit))
        .arg(format!("--by={}", args.by))
        .args(args.paths.iter().map(|path| format!("--path={}", from_root(path, &root).display())))
        .args(args.languages.iter().map(|language| format!("--language={language}")))
        .arg("--")
        .arg(root)
        .arg(args.query.join(" "));
    let hits: Vec<Hit> = indexer::answer(command)?;
    if args.json {
        return output::json(&hits.iter().map(to_json).collect::<Vec<_>>());
    }
    if hits.is_empty() {
        output::line("No matches.");
    }
    for hit in &hits {
        print(hit);
    }
    Ok(())
}

fn refuse_part_of_index(home: &Home, root: &Path) -> Result<()> {
    let whole = retrieval::root_for(home, root);
    let is_part =
        whole != root && retrieval::indexes(home).iter().any(|index| index.serves(&whole));
    ensure!(
        !is_part,
        "{} is part of the index of {}; give that as --root, and the folder as --path",
        root.display(),
        whole.display()
    );
    Ok(())
}

/// A path that leads to something from the current folder means that. Any other is from the root.
fn from_root(path: &Path, root: &Path) -> PathBuf {
    let full = path.canonicalize().unwrap_or(path.to_owned());
    full.strip_prefix(root).unwrap_or(path).to_owned()
}

fn to_json(hit: &Hit) -> Value {
    json!({
        "path": hit.path,
        "start_line": hit.start_line,
        "end_line": hit.end_line,
        "score": hit.score,
        "text": hit.text,
        "symbol": hit.symbol,
    })
}

fn print(hit: &Hit) {
    output::line(&format!("{}:{}-{}  {}", hit.path, hit.start_line, hit.end_line, hit.symbol));
    let numbered = (hit.start_line..).zip(hit.text.lines());
    let not_blank = numbered.filter(|(_, line)| !line.trim().is_empty());
    for (number, line) in not_blank.take(LINES_SHOWN) {
        let line = clip(&output::without_tabs(line), MAX_LINE_CHARS);
        output::line(&format!("{number:>6}  {line}"));
    }
    output::line("");
}
