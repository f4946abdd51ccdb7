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
use crate::insight::{Grouping, Interval};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum By {
    Project,
    Session,
    Model,
    Day,
    Week,
    Month,
    Agent,
    Branch,
    Tag,
    Source,
}

/// Show the bill
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar report --by day --since 7d\n  bursar report --by branch --since 2026-11-01 --until 2026-11-30\n  bursar report --by source --session 3f9a\n  bursar report --source tool_results/Bash"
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
        return sources::run(&books, &filter, path, format);
    }
    let grouping = match args.by {
        By::Project => Grouping::Project,
        By::Session => Grouping::Session,
        By::Model => Grouping::Model,
        By::Day => Grouping::Time(Interval::Day),
        By::Week => Grouping::Time(Interval::Week),
        By::Month => Grouping::Time(Interval::Month),
        By::Agent => Grouping::Agent,
        By::Branch => Grouping::Branch,
        By::Tag => Grouping::Tag,
        By::Source => return sources::run(&books, &filter, "", format),
    };
    groups::run(&books, &filter, grouping, format)
}
