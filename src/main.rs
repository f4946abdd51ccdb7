//! Bursar: a local proxy between a coding agent and its model API. See `docs/architecture.md`.

mod agents;
mod attribution;
mod budget;
mod cli;
mod context;
mod demo;
mod dialect;
mod digest;
mod home;
mod insight;
mod json;
mod ledger;
mod memo;
mod money;
mod originals;
mod pricing;
mod proxy;
mod replay;
mod retrieval;
mod settings;
mod text;
mod time;
mod transcript;
mod web;

fn main() -> std::process::ExitCode {
    cli::run()
}
