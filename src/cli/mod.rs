//! The command line, with a file for each command.

mod advise;
mod books;
mod budget;
mod config;
mod connect;
mod demo;
mod doctor;
mod env;
mod expand;
mod import;
mod index;
mod indexer;
mod mcp;
mod output;
mod prices;
mod progress;
mod purge;
mod replay;
mod report;
mod reported;
mod run;
mod search;
mod selection;
mod serve;
mod service;
mod status;
mod team;
mod verify;
mod why;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::reported::Reported;
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  bursar import                    read your agents' logs into the bill
  bursar run -- claude             run an agent through Bursar
  bursar serve                     keep the proxy and its dashboard running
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
    Run(run::Args),
    Serve(serve::Args),
    Service(service::Args),
    Connect(connect::Args),
    Disconnect(connect::DisconnectArgs),
    Import(import::Args),
    Report(report::Args),
    Why(why::Args),
    Advise(advise::Args),
    Status(status::Args),
    Budget(budget::Args),
    Team(team::Args),
    Replay(replay::Args),
    Index(index::Args),
    Search(search::Args),
    Mcp(mcp::Args),
    Expand(expand::Args),
    Prices(prices::Args),
    Purge(purge::Args),
    Demo(demo::Args),
    Doctor(doctor::Args),
    Verify(verify::Args),
    Config(config::Args),
    Env(env::Args),
    /// Keep a run's files and its proxy for its background sessions
    #[command(hide = true)]
    KeepRun {
        folder: std::path::PathBuf,
    },
    /// Print a shell's completions
    #[command(after_help = "Example:\n  bursar completions zsh > ~/.zfunc/_bursar")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn run() -> ExitCode {
    let command = Cli::parse().command;
    let Err(error) = Home::locate().and_then(|home| dispatch(command, home)) else {
        return ExitCode::SUCCESS;
    };
    if let Some(Reported { status }) = error.downcast_ref() {
        return ExitCode::from(*status);
    }
    output::note(&format!("{error:#}"));
    ExitCode::FAILURE
}

fn dispatch(command: Command, home: Home) -> Result<()> {
    match command {
        Command::Serve(args) => serve::run(args, home),
        Command::Service(args) => service::run(args, &home),
        Command::Connect(args) => connect::connect(args, &home),
        Command::Disconnect(args) => connect::disconnect(args, &home),
        Command::KeepRun { folder } => run::folder::keep(&home, &folder),
        Command::Import(args) => import::run(args, &home),
        Command::Report(args) => report::run(args, &home),
        Command::Why(args) => why::run(args, &home),
        Command::Advise(args) => advise::run(args, &home),
        Command::Status(args) => status::run(args, &home),
        Command::Budget(args) => budget::run(args, &home),
        Command::Team(args) => team::run(args, &home),
        Command::Replay(args) => replay::run(args, &home),
        Command::Index(args) => index::run(args, &home),
        Command::Search(args) => search::run(args, &home),
        Command::Mcp(args) => mcp::run(args, &home),
        Command::Expand(args) => expand::run(args, &home),
        Command::Prices(args) => prices::run(args, &home),
        Command::Purge(args) => purge::run(args, &home),
        Command::Demo(args) => demo::run(args),
        Command::Run(args) => run::run(args, &home),
        Command::Doctor(args) => doctor::run(args, &home),
        Command::Verify(args) => verify::run(args, &home),
        Command::Config(args) => config::run(args, &home),
        Command::Env(args) => env::run(args, &home),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "bursar", &mut script);
            output::raw(&script);
            Ok(())
        }
    }
}
