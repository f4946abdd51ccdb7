//! The command line, with a file for each command.

mod advise;
mod budget;
mod demo;
mod expand;
mod output;
mod prices;
mod purge;
mod replay;
mod report;
mod selection;
mod serve;
mod status;
mod why;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::home::Home;
use crate::ledger::Ledger;
use crate::settings::{Config, Overrides};

const EXAMPLES: &str = "\
Examples:
  bursar serve                     start the proxy and its dashboard
  bursar report --by source        see where the money went
  bursar budget set shop 5         hold the project \"shop\" to $5 a day
  bursar replay                    see what Bursar would have saved on your past sessions";

/// A local proxy that lowers a coding agent's model bill and shows where the money went
#[derive(Parser)]
#[command(name = "bursar", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Report(report::Args),
    Why(why::Args),
    Advise(advise::Args),
    Status(status::Args),
    Budget(budget::Args),
    Replay(replay::Args),
    Expand(expand::Args),
    Prices(prices::Args),
    Purge(purge::Args),
    Demo(demo::Args),
}

/// What most commands work on.
struct Books {
    config: Config,
    ledger: Ledger,
}

impl Books {
    fn open(home: &Home) -> Result<Self> {
        Ok(Self { config: Config::load(home, &Overrides::default())?, ledger: Ledger::open(home)? })
    }
}

pub fn run() -> ExitCode {
    let command = Cli::parse().command;
    let outcome = Home::locate().and_then(|home| match command {
        Command::Serve(args) => serve::run(args, home),
        Command::Report(args) => report::run(args, &home),
        Command::Why(args) => why::run(args, &home),
        Command::Advise(args) => advise::run(args, &home),
        Command::Status(args) => status::run(args, &home),
        Command::Budget(args) => budget::run(args, &home),
        Command::Replay(args) => replay::run(args, &home),
        Command::Expand(args) => expand::run(args, &home),
        Command::Prices(args) => prices::run(args, &home),
        Command::Purge(args) => purge::run(args, &home),
        Command::Demo(args) => demo::run(args),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
