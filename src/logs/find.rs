//! Finds logs, and puts them in order.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::{BufRead, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use regex::bytes::Regex;

use super::documents;
use super::log::{Form, Log};
use super::opencode_store::{Database, Listed};
use crate::time::Millis;

const MAX_DEPTH: usize = 8;
const LOG_EXTENSIONS: [&str; 3] = ["jsonl", "gz", "zst"];
/// Of Gemini CLI's older chats, and of opencode's exports. Other JSON files are many, and no logs.
const JSON_PREFIXES: [&str; 2] = ["session-", "ses_"];
const DATABASE_EXTENSIONS: [&str; 2] = ["db", "sqlite"];
/// A log's start is looked for in this many of its first bytes.
const PEEKED_BYTES: usize = 8192;

#[derive(Default)]
pub struct Found {
    pub logs: Vec<Log>,
    /// The places that were looked in.
    pub places: Vec<PathBuf>,
    /// Those that could not be read, with the reason.
    pub unreadable: Vec<(PathBuf, String)>,
}

/// The logs at those paths or, without any, where the agents keep theirs.
pub fn find(paths: &[PathBuf]) -> Result<Found> {
    let places = if paths.is_empty() { usual_places() } else { paths.to_vec() };
    let mut found = Found::default();
    for place in &places {
        let is_named = !paths.is_empty();
        let opened = place.canonicalize().and_then(|path| Ok((path.metadata()?, path)));
        let outcome = match opened {
            Ok((metadata, path)) if metadata.is_dir() => found.add_folder(&path, 0),
            Ok((metadata, path)) => found.add_file(path, &metadata, is_named),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            Err(_) if is_named => return Err(anyhow!("{} does not exist", place.display())),
            Err(_) => Ok(()),
        };
        match outcome {
            Err(error) if is_named => {
                return Err(anyhow!("cannot read {}: {error}", place.display()));
            }
            outcome => found.note(place, outcome),
        }
    }
    found.places = places;
    drop_second_copies(&mut found.logs);
    Ok(found)
}

fn usual_places() -> Vec<PathBuf> {
    let variable =
        |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = std::env::home_dir().unwrap_or_default();
    let claude = match variable("CLAUDE_CONFIG_DIR") {
        Some(folder) => vec![folder],
        None => vec![home.join(".claude"), home.join(".config/claude")],
    };
    let codex = variable("CODEX_HOME").unwrap_or(home.join(".codex"));
    let gemini = variable("GEMINI_CLI_HOME").unwrap_or(home.clone()).join(".gemini/tmp");
    let opencode = variable("XDG_DATA_HOME").unwrap_or(home.join(".local/share")).join("opencode");

    let mut places: Vec<PathBuf> = claude.iter().map(|folder| folder.join("projects")).collect();
    places.extend(
        ["sessions", "archived_sessions", "session_index.jsonl"].map(|name| codex.join(name)),
    );
    places.push(gemini);
    places.extend(variable("OPENCODE_DB").map(|database| opencode.join(database)));
    places.push(opencode);
    places
}

impl Found {
    fn note(&mut self, path: &Path, outcome: Result<()>) {
        self.unreadable.extend(outcome.err().map(|error| (path.to_owned(), error.to_string())));
    }

    fn add_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        if folder.parent().is_some_and(|parent| parent.ends_with("storage/message")) {
            self.logs.push(Log::new(folder.to_owned(), Form::MessageFolder, &folder.metadata()?));
            return Ok(());
        }
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            if entry.file_type()?.is_file() && !is_named_like_a_log(&path) {
                continue;
            }
            let Ok(metadata) = path.metadata() else { continue };
            let outcome = if metadata.is_dir() && depth < MAX_DEPTH && may_hold_logs(&path) {
                self.add_folder(&path, depth + 1)
            } else if metadata.is_file() && is_named_like_a_log(&path) {
                self.add_file(path.clone(), &metadata, false)
            } else {
                Ok(())
            };
            self.note(&path, outcome);
        }
        Ok(())
    }

    fn add_file(&mut self, path: PathBuf, metadata: &Metadata, is_named: bool) -> Result<()> {
        if !has_extension(&path, &DATABASE_EXTENSIONS) {
            self.logs.push(Log { is_named, ..Log::new(path, Form::File, metadata) });
            return Ok(());
        }
        let sessions = Database::open(&path)?.sessions()?;
        let bytes = metadata.len() / sessions.len().max(1) as u64;
        for Listed { session, stamp } in sessions {
            let log = Log::new(path.clone(), Form::Database(session), metadata);
            self.logs.push(Log { stamp, bytes, ..log });
        }
        Ok(())
    }
}

/// opencode keeps copies of the user's code, and a great many small files, beside its database.
fn may_hold_logs(folder: &Path) -> bool {
    let others = [
        "opencode/snapshot",
        "opencode/worktree",
        "opencode/repos",
        "storage/part",
        "storage/session",
        "storage/session_diff",
        "node_modules",
        ".git",
    ];
    !others.iter().any(|other| folder.ends_with(other))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
}

fn is_named_like_a_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_json_log =
        name.ends_with(".json") && JSON_PREFIXES.iter().any(|start| name.starts_with(start));
    let is_database = name.starts_with("opencode") && name.ends_with(".db");
    has_extension(path, &LOG_EXTENSIONS) || is_json_log || is_database
}

/// Of two copies of a rollout, Codex takes the active one, and then the plain one.
fn drop_second_copies(logs: &mut Vec<Log>) {
    let is_archived = |path: &Path| path.iter().any(|folder| folder == "archived_sessions");
    let plain = |path: &Path| {
        if has_extension(path, &["zst"]) { path.with_extension("") } else { path.to_owned() }
    };
    let name = |path: &Path| plain(path).file_name().unwrap_or_default().to_owned();
    let paths: HashSet<PathBuf> = logs.iter().map(|log| log.path.clone()).collect();
    let active: HashSet<_> =
        paths.iter().filter(|path| !is_archived(path)).map(|path| name(path)).collect();
    let mut seen = HashSet::new();
    logs.retain(|log| {
        let path = &log.path;
        let has_plain_copy = plain(path) != *path && paths.contains(&plain(path));
        let has_active_copy = is_archived(path) && active.contains(&name(path));
        !has_plain_copy && !has_active_copy && seen.insert(log.key())
    });
}

/// So that a call is met in the log that made it before it is met in a copy.
pub fn oldest_first(logs: &mut [Log]) {
    logs.sort_by_cached_key(|log| {
        let is_subagent = log.path.iter().any(|folder| folder == "subagents");
        (start_of(log), is_subagent, log.created, log.path.clone())
    });
}

/// A log without a time, such as a list of titles, comes last.
fn start_of(log: &Log) -> Millis {
    match &log.form {
        Form::File => first_time_in(&log.path).unwrap_or(Millis::MAX),
        Form::Database(session) => session.created,
        Form::MessageFolder => log.modified,
    }
}

fn first_time_in(path: &Path) -> Option<Millis> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:timestamp|startTime)": ?"([0-9][^"]{18,40})""#).expect("valid pattern")
    });
    let mut start = Vec::new();
    let reader = documents::open(path, PEEKED_BYTES).ok()?;
    std::io::Read::take(reader, PEEKED_BYTES as u64).read_until(0, &mut start).ok()?;
    let time = String::from_utf8_lossy(&TIME.captures(&start)?[1]).parse::<jiff::Timestamp>();
    Some(time.ok()?.as_millisecond())
}
