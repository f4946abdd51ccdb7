//! `bursar team`

mod administer;
mod connection;
mod flags;
mod joining;
mod status;

use anyhow::Result;

pub use self::connection::Team;
pub use self::flags::parse_name;
use self::flags::{History, Settings};
pub use self::joining::{URL_VARIABLE, join_by_variable};
use super::books::Books;
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  bursar team init postgres://admin:PASSWORD@db.example.com/bursar
  bursar team add ann                           prints the URL that ann joins with
  bursar team join 'postgres://...'             on ann's machine; in CI, set BURSAR_TEAM_URL
  bursar budget set --team shop 200 --per month
  bursar report --team --by user";

/// Share one ledger and its budgets with a team, in PostgreSQL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a team in a database, or migrate the one there. This home becomes its administrator
    Init {
        /// postgres://USER:PASSWORD@HOST/DATABASE, or - to read that from the standard input
        url: String,
        /// The administrator's name in reports [default: your login name]
        #[arg(long, value_parser = parse_name)]
        name: Option<String>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        history: History,
    },
    /// Make a member, and print the URL that they join with
    Add {
        #[arg(value_parser = parse_name)]
        name: String,
        /// One who sees all and can write nothing, as for Grafana
        #[arg(long)]
        reader: bool,
    },
    /// Send this home's calls to a team from now on, and keep to its budgets
    Join {
        /// What `bursar team add` printed, or - to read that from the standard input
        url: String,
        #[command(flatten)]
        history: History,
    },
    /// Show the connection, the members and their leases
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Send now the calls that wait
    Send {
        #[command(flatten)]
        history: History,
    },
    /// Change the team's settings
    #[command(arg_required_else_help = true)]
    Set {
        #[command(flatten)]
        settings: Settings,
    },
    /// Free a member's leases that nobody renews. What was spent under them then counts only once it is sent
    Free {
        #[arg(value_parser = parse_name)]
        name: String,
        /// Also those that were renewed in the last minute
        #[arg(long)]
        all: bool,
    },
    /// Put a member out at once. Their calls stay in the bill
    Remove {
        #[arg(value_parser = parse_name)]
        name: String,
    },
    /// Send what waits, give back the leases, and forget the team's URL
    Leave {
        /// Even if some calls cannot be sent
        #[arg(long)]
        force: bool,
    },
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let action = args.action.unwrap_or(Action::Status { json: false });
    if !matches!(action, Action::Init { .. } | Action::Join { .. } | Action::Leave { .. }) {
        join_by_variable(home)?;
    }
    let books = Books::open(home)?;
    match action {
        Action::Init { url, name, settings, history } => {
            joining::init(home, &books, &url, name, &settings, &history)
        }
        Action::Join { url, history } => joining::join(home, &books, &url, &history),
        Action::Send { history } => joining::send(home, &books, &history),
        Action::Leave { force } => joining::leave(home, &books, force),
        Action::Status { json } => status::run(home, &books, json),
        Action::Add { name, reader } => {
            administer::add(&Team::as_administrator(&books)?, &name, reader)
        }
        Action::Set { settings } => administer::set(&Team::as_administrator(&books)?, &settings),
        Action::Free { name, all } => {
            administer::free(&Team::as_administrator(&books)?, &name, all)
        }
        Action::Remove { name } => administer::remove(&Team::as_administrator(&books)?, &name),
    }
}
