//! `bursar budget`

mod change;
mod extend;
mod list;
pub mod summary;
mod team;

use anyhow::{Result, anyhow, bail, ensure};

use super::books::Books;
use super::team::{Team, join_by_variable, parse_name};
use crate::agents;
use crate::budget::{Budget, Dollars, Limit, Origin, Period, Scope, TokenCount};
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  bursar budget set shop 5                      $5 a day for the project \"shop\"
  bursar budget set --each 2 --per session      $2 a session, in any project without its own
  bursar budget set --all 20m --tokens --per week --warn-only
  bursar budget extend shop 2                   $2 more, until it next resets
  bursar budget remove shop
  bursar budget set --team shop 200 --per month         for all of a team's machines together
  bursar budget set --team --each-member 20             $20 a day for each member";

/// Set, extend, list and remove budgets. A running proxy follows at once
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The team's budgets, which only its administrator can change
    #[arg(long, global = true)]
    team: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set a budget, in place of any like it
    #[command(override_usage = "bursar budget set <PROJECT|--each|--all|--unattributed> <AMOUNT> [OPTIONS]", after_help = EXAMPLES)]
    Set {
        /// The project, unless a flag gives the scope, and the amount
        #[arg(value_name = "PROJECT AMOUNT", required = true, num_args = 1..=2, allow_negative_numbers = true)]
        words: Vec<String>,
        #[command(flatten)]
        scope: ScopeFlags,
        /// Days, weeks from Monday and months follow the clock in your time zone
        #[arg(long, default_value = "day")]
        per: Period,
        /// The amount is in tokens of all classes, not in US dollars
        #[arg(long)]
        tokens: bool,
        /// Warn, but stop no call. A budget that stops calls stays beside it
        #[arg(long)]
        warn_only: bool,
        /// Have each call hold a cold cache and its whole output limit, even if parallel calls must wait
        #[arg(long, conflicts_with = "warn_only")]
        strict: bool,
        /// With --team: let calls go on past it while the team's database is out of reach
        #[arg(long, conflicts_with = "warn_only")]
        allow_offline: bool,
    },
    /// Add to a budget until it next resets
    #[command(override_usage = "bursar budget extend <PROJECT|--all|--unattributed> <AMOUNT> [OPTIONS]", after_help = EXAMPLES)]
    Extend {
        /// The project, unless a flag gives the scope, and the amount to add
        #[arg(value_name = "PROJECT AMOUNT", required = true, num_args = 1..=2, allow_negative_numbers = true)]
        words: Vec<String>,
        #[command(flatten)]
        scope: ScopeFlags,
        /// The budget's period [default: that of the one with the least left]
        #[arg(long)]
        per: Option<Period>,
        /// The amount is in tokens of all classes, not in US dollars
        #[arg(long)]
        tokens: bool,
        /// For a budget per session: the start of the session's name [default: the latest]
        #[arg(long, value_name = "S")]
        session: Option<String>,
    },
    /// Show what is spent, reserved and left
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a project's or a scope's budgets
    Remove {
        project: Option<String>,
        #[command(flatten)]
        scope: ScopeFlags,
        /// Only those of this period
        #[arg(long)]
        per: Option<Period>,
        /// Only those that stop no call
        #[arg(long)]
        warn_only: bool,
    },
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct ScopeFlags {
    /// For each project that has no budget of its own for that period and unit
    #[arg(long)]
    each: bool,
    /// For all traffic together
    #[arg(long)]
    all: bool,
    /// For calls that belong to no project
    #[arg(long)]
    unattributed: bool,
    /// With --team: for one member's calls
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    member: Option<String>,
    /// With --team: for each member who has no budget of their own for that period and unit
    #[arg(long)]
    each_member: bool,
}

impl ScopeFlags {
    fn given(&self) -> Option<Scope> {
        if self.each {
            Some(Scope::Each)
        } else if self.all {
            Some(Scope::All)
        } else if self.unattributed {
            Some(Scope::Unattributed)
        } else if self.each_member {
            Some(Scope::EachMember)
        } else {
            self.member.clone().map(Scope::Member)
        }
    }

    fn or_project(&self, project: Option<&String>) -> Result<Scope> {
        let project = project.filter(|name| !name.trim().is_empty());
        match (self.given(), project) {
            (Some(scope), None) => Ok(scope),
            (None, Some(name)) => Ok(Scope::Project(agents::clipped_name(name))),
            _ => bail!(
                "name either a project or one of --each, --all and --unattributed (in a team, also --member and --each-member), as in: bursar budget set shop 5"
            ),
        }
    }
}

impl Action {
    fn needs_team(&self) -> bool {
        match self {
            Self::Set { allow_offline: true, .. } => true,
            Self::Set { scope, .. } | Self::Extend { scope, .. } | Self::Remove { scope, .. } => {
                scope.given().is_some_and(|scope| scope.is_of_members())
            }
            Self::List { .. } => false,
        }
    }
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let action = args.action.unwrap_or(Action::List { json: false });
    if args.team {
        return run_for_team(action, home);
    }
    ensure!(
        !action.needs_team(),
        "--member, --each-member and --allow-offline are for a team's budgets; add --team"
    );
    let books = Books::open(home)?;
    match action {
        Action::Set { words, scope, per, tokens, warn_only, strict, .. } => {
            let (scope, limit) = scope_and_amount(words, &scope, tokens)?;
            let origin = Origin::Command;
            change::set(&books, &Budget { scope, limit, per, warn_only, strict, origin })
        }
        Action::Extend { words, scope, per, tokens, session } => {
            let (scope, added) = scope_and_extension(words, &scope, tokens)?;
            extend::run(&books, &scope, added, per, session.as_deref())
        }
        Action::List { json } => list::run(&books, json),
        Action::Remove { project, scope, per, warn_only } => {
            change::remove(&books, &scope.or_project(project.as_ref())?, per, warn_only)
        }
    }
}

fn run_for_team(action: Action, home: &Home) -> Result<()> {
    join_by_variable(home)?;
    let books = Books::open(home)?;
    match action {
        Action::Set { words, scope, per, tokens, warn_only, strict, allow_offline } => {
            let (scope, limit) = scope_and_amount(words, &scope, tokens)?;
            let budget = Budget { scope, limit, per, warn_only, strict, origin: Origin::Team };
            team::set(&Team::as_administrator(&books)?, budget, allow_offline)
        }
        Action::Extend { words, scope, per, tokens, session } => {
            ensure!(
                session.is_none(),
                "a team has no budget per session; leave out --team or --session"
            );
            let (scope, added) = scope_and_extension(words, &scope, tokens)?;
            team::extend(&Team::as_administrator(&books)?, &scope, added, per)
        }
        Action::List { json } => team::list(&Team::up_to_date(home, &books)?, json),
        Action::Remove { project, scope, per, warn_only } => {
            let scope = scope.or_project(project.as_ref())?;
            team::remove(&Team::as_administrator(&books)?, &scope, per, warn_only)
        }
    }
}

fn scope_and_extension(
    words: Vec<String>,
    flags: &ScopeFlags,
    in_tokens: bool,
) -> Result<(Scope, Limit)> {
    let (scope, added) = scope_and_amount(words, flags, in_tokens)?;
    ensure!(added.size() > 0, "give an amount above 0 to add");
    Ok((scope, added))
}

fn scope_and_amount(
    mut words: Vec<String>,
    flags: &ScopeFlags,
    in_tokens: bool,
) -> Result<(Scope, Limit)> {
    let limit = parse_limit(&words.pop().unwrap_or_default(), in_tokens)?;
    Ok((flags.or_project(words.first())?, limit))
}

fn parse_limit(amount: &str, in_tokens: bool) -> Result<Limit> {
    let limit = if in_tokens {
        amount.parse().map(|TokenCount(count)| Limit::Tokens(count))
    } else {
        amount.parse().map(|Dollars(usd)| Limit::Usd(usd))
    };
    limit.map_err(|why| anyhow!(why))
}
