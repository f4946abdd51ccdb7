//! Where `bursar-index` is, and how it is called.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::home::Home;
use crate::settings::Retrieval;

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

pub fn command(home: &Home, settings: &Retrieval) -> Result<Command> {
    let mut command = Command::new(program()?);
    command.arg("--home").arg(&home.data).arg(format!("--model={}", settings.model));
    if let Some(address) = &settings.endpoint {
        command.arg(format!("--endpoint={}", address.shown()));
    }
    Ok(command)
}
