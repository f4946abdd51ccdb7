//! Runs `bursar-index` for the commands that need it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;

use super::reported::Reported;
use crate::home::Home;
use crate::retrieval;
use crate::settings::{Config, Overrides};

/// The folder that the user named, or the one that the current folder belongs to.
pub fn root(home: &Home, named: Option<PathBuf>) -> Result<PathBuf> {
    match named {
        Some(path) => Ok(path.canonicalize().or_else(|_| std::path::absolute(&path))?),
        None => Ok(retrieval::root_for(home, &std::env::current_dir()?)),
    }
}

pub fn command(home: &Home) -> Result<Command> {
    let config = Config::load(home, &Overrides::default())?;
    let mut command = retrieval::command(home)?;
    command.args(retrieval::flags(&config));
    Ok(command)
}

/// Runs the indexer, which prints its own progress and errors.
pub fn answer<T: DeserializeOwned>(mut command: Command) -> Result<T> {
    command.env("BURSAR_ENDS_WITH_INPUT", "true").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().context("cannot run bursar-index")?;
    // However this process ends, that closes the pipe, and the indexer ends too.
    let _input = child.stdin.take();
    let output = child.wait_with_output()?;
    match output.status.code() {
        Some(0) => serde_json::from_slice(&output.stdout)
            .context("bursar-index is of another version; run ./install again"),
        Some(_) => Err(Reported::FAILURE.into()),
        None => {
            bail!("bursar-index was stopped ({}); run the command again", output.status)
        }
    }
}
