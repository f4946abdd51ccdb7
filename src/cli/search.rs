//! `bursar search`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{indexer, output};
use crate::home::Home;
use crate::planner::Hit;

const LINES_SHOWN: usize = 6;

/// Search an indexed repository, by meaning or by name
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar search how are refunds rounded\n  bursar search --json CartService"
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
    /// Print JSON, with each chunk's whole text
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let mut command = indexer::indexer(home)?;
    command.args([
        "search",
        &format!("--limit={}", args.limit),
        &format!("--by={}", args.by),
        "--",
    ]);
    let hits: Vec<Hit> =
        indexer::answer(command.arg(indexer::root(home, args.root)?).arg(args.query.join(" ")))?;
    if args.json {
        let shown = |hit: &Hit| json!({"path": hit.path, "start_line": hit.start_line, "end_line": hit.end_line, "score": hit.score, "text": hit.text, "symbol": hit.symbol});
        return output::json(&hits.iter().map(shown).collect::<Vec<_>>());
    }
    if hits.is_empty() {
        output::line("No matches.");
    }
    for hit in hits {
        output::line(&format!("{}:{}-{}  {}", hit.path, hit.start_line, hit.end_line, hit.symbol));
        for (number, line) in (hit.start_line..)
            .zip(hit.text.lines())
            .filter(|(_, line)| !line.trim().is_empty())
            .take(LINES_SHOWN)
        {
            output::line(&format!(
                "{number:>6}  {}",
                crate::text::clip(&line.replace('\t', "    "), 110)
            ));
        }
        output::line("");
    }
    Ok(())
}
