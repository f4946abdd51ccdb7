//! `bursar report`

mod csv;
pub mod footer;
mod format;
mod groups;
mod sources;
mod team;

use anyhow::{Result, bail};

use self::format::Format;
use super::books::Books;
use super::selection::Selection;
use super::team::{Team, join_by_variable};
use crate::home::Home;
use crate::insight::{Grouping, Interval, TeamGrouping};
use crate::team::Key;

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
    /// With --team
    #[value(alias = "member")]
    User,
}

/// Show the bill
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar report --by day --since 7d\n  bursar report --by branch --since 2026-11-01 --until 2026-11-30\n  bursar report --by source --session 3f9a\n  bursar report --source tool_results/Bash\n  bursar report --team --by user --since 30d"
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
    /// The team's bill, in place of this home's
    #[arg(long)]
    team: bool,
    /// With --team: only this member
    #[arg(long, value_name = "NAME", alias = "member", requires = "team")]
    user: Option<String>,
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
    if args.team {
        return run_for_team(args, home);
    }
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
        By::User => bail!("only a team's bill has several users; add --team"),
    };
    groups::run(&books, &filter, grouping, format)
}

fn run_for_team(args: Args, home: &Home) -> Result<()> {
    let by = if args.source.is_some() { By::Source } else { args.by };
    let grouping = match by {
        By::User => TeamGrouping::By(Key::Member),
        By::Project => TeamGrouping::By(Key::Project),
        By::Session => TeamGrouping::By(Key::Session),
        By::Model => TeamGrouping::By(Key::Model),
        By::Day => TeamGrouping::Time(Interval::Day),
        By::Week => TeamGrouping::Time(Interval::Week),
        By::Month => TeamGrouping::Time(Interval::Month),
        By::Agent => TeamGrouping::By(Key::Agent),
        By::Branch => TeamGrouping::By(Key::Branch),
        By::Tag => TeamGrouping::By(Key::Tag),
        By::Source => {
            bail!("sources name files and commands, which stay on each machine; leave out --team")
        }
    };
    join_by_variable(home)?;
    let team = Team::up_to_date(home, &Books::open(home)?)?;
    let member = args.user.as_deref().map(|name| name.trim().to_owned());
    team::run(&team, &args.selection, member, grouping, args.format())
}
