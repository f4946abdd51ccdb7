//! `bursar report`

mod csv;
pub mod footer;
mod format;
mod groups;
mod sources;

use anyhow::Result;

use self::format::Format;
use super::books::Books;
use super::selection::Selection;
use crate::home::Home;
use crate::insight::Grouping;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum By {
    Project,
    Session,
    Model,
    Day,
    Source,
}

/// Show the bill
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar report --by day --since 7d\n  bursar report --by source --session 3f9a\n  bursar report --source tool_results/Bash"
)]
pub struct Args {
    /// What each row stands for
    #[arg(long, default_value = "project")]
    by: By,
    #[command(flatten)]
    selection: Selection,
    /// Look inside one source, as in tool_results or tool_results/Bash; implies --by source
    #[arg(long, value_name = "SOURCE[/NAME]")]
    source: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

impl Args {
    fn format(&self) -> Format {
        if self.csv {
            Format::Csv
        } else if self.json {
            Format::Json
        } else {
            Format::Table
        }
    }
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let filter = args.selection.filter(&books)?;
    let format = args.format();
    if let Some(path) = &args.source {
        return sources::run(&books, filter, path, format);
    }
    match args.by {
        By::Project => groups::run(&books, filter, Grouping::Project, format),
        By::Session => groups::run(&books, filter, Grouping::Session, format),
        By::Model => groups::run(&books, filter, Grouping::Model, format),
        By::Day => groups::run(&books, filter, Grouping::Day, format),
        By::Source => sources::run(&books, filter, "", format),
    }
}
