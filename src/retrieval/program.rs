//! Where `bursar-index` is, and how it is called.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::home::Home;
use crate::settings::Config;

const PROGRAM: &str = "bursar-index";

/// Beside this program, or on the `PATH`.
pub fn program() -> Result<PathBuf> {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(PROGRAM));
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&search_path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(PROGRAM));
    beside
        .into_iter()
        .chain(on_path)
        .find(|path| path.is_file())
        .context("bursar-index is not installed; run ./install in Bursar's source folder, or install its wheel")
}

pub fn command(home: &Home) -> Result<Command> {
    let mut command = Command::new(program()?);
    command.arg("--home").arg(&home.data);
    Ok(command)
}

/// They go before its subcommand.
pub fn flags(config: &Config) -> Vec<String> {
    let settings = &config.settings;
    let secrets: &str = settings.secrets.into();
    let mut flags =
        vec![format!("--model={}", settings.retrieval.model), format!("--secrets={secrets}")];
    flags.extend(
        settings
            .retrieval
            .endpoint
            .as_ref()
            .map(|address| format!("--endpoint={}", address.shown())),
    );
    flags
}
