//! Gives a log to the reader for its agent, which is told by its content.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use super::chain::Sink;
use super::documents::{self, Damage};
use super::log::{Form, Log};
use super::opencode_store::{self, Database};
use super::{claude_code, codex, gemini, opencode};
use crate::pricing::tier_named;
use crate::time::Millis;

const BUFFER_BYTES: usize = 96 << 10;

pub fn read(log: &Log, sink: &mut impl Sink) -> Result<Damage> {
    match &log.form {
        Form::File => {
            read_text(documents::open(&log.path, BUFFER_BYTES)?, &log.path, log.modified, sink)
        }
        Form::Database(session) => Database::open(&log.path)?.read(session, log.modified, sink),
        Form::MessageFolder => Ok(opencode_store::read_folder(&log.path, log.modified, sink)),
    }
}

/// `now` is the time of the lines before the first that gives one.
pub fn read_text(
    text: impl BufRead,
    path: &Path,
    now: Millis,
    sink: &mut impl Sink,
) -> Result<Damage> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut claude_code = claude_code::Reader::new(&name, now);
    let mut codex = None;
    let mut gemini = None;
    let damage = documents::each(text, |line| {
        if line.get("payload").exists() {
            let new = || codex::Reader::new(&name, now, tier_in_codex_settings(path));
            codex.get_or_insert_with(new).read(line, sink);
        } else if line.get("thread_name").exists() {
            codex::read_name(line.get("id"), line, sink);
        } else if line.get("calls").is_array() {
            sink.trace(line);
        } else if opencode::is_export(line) {
            opencode::read_export(line, now, sink);
        } else if gemini.is_some() || gemini::recognises(line) {
            let new = || gemini::Reader::new(&name, now, gemini_place(path));
            gemini.get_or_insert_with(new).read(line, sink);
        } else {
            claude_code.read(line, sink);
        }
    })?;
    claude_code.finish(sink);
    if let Some(reader) = codex {
        reader.finish(sink);
    }
    if let Some(reader) = gemini {
        reader.finish(sink);
    }
    Ok(damage)
}

/// From the `config.toml` beside the folder of rollouts, for those that name no tier.
fn tier_in_codex_settings(rollout: &Path) -> Option<String> {
    let holds_rollouts =
        |folder: &&Path| folder.ends_with("sessions") || folder.ends_with("archived_sessions");
    let file = rollout.ancestors().find(holds_rollouts)?.with_file_name("config.toml");
    let settings: toml::Table = std::fs::read_to_string(file).ok()?.parse().ok()?;
    let in_profile = || {
        let profile = settings.get("profile")?.as_str()?;
        settings.get("profiles")?.get(profile)?.get("service_tier")
    };
    tier_named(in_profile().or(settings.get("service_tier"))?.as_str()?)
}

/// The folder above `chats` bears the project's name, and holds a file with its path.
fn gemini_place(chat: &Path) -> gemini::Place {
    let holder = chat.parent().and_then(Path::file_name).unwrap_or_default();
    let of_project =
        chat.ancestors().find(|folder| folder.ends_with("chats")).and_then(Path::parent);
    let folder = of_project.map(|project| {
        let stated = std::fs::read_to_string(project.join(".project_root"));
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        stated.map_or(format!("/{name}"), |path| path.trim().to_owned())
    });
    gemini::Place {
        folder: folder.unwrap_or_default(),
        holder: holder.to_string_lossy().into_owned(),
    }
}
