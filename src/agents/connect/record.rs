//! What a connection has changed. No copy of a file is kept, since it may hold keys: only the bytes
//! that were taken out of it, and their places.

use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::formats::Format;
use crate::digest::Digest;
use crate::home::write_private;

const VERSION: u32 = 1;

/// A file's text now and after a change. `None` stands for no file.
pub struct FileChange {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl FileChange {
    /// Keeps a link, and the file's permissions.
    pub fn write(&self) -> Result<()> {
        let shown = self.path.display();
        ensure!(read(&self.path)? == self.before, "{shown} has changed meanwhile; try again");
        let written = match &self.after {
            Some(text) => replace(&self.path, text),
            None => std::fs::remove_file(&self.path),
        };
        written.with_context(|| format!("cannot change {shown}"))
    }
}

fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let Ok(real) = path.canonicalize() else { return write_private(path, text.as_bytes()) };
    let mut staged = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(path))?;
    staged.write_all(text.as_bytes())?;
    staged.as_file().set_permissions(real.metadata()?.permissions())?;
    staged.persist(real)?;
    Ok(())
}

fn read(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => bail!("cannot read {}: {error}; it must be a file in UTF-8", path.display()),
    }
}

#[derive(Serialize, Deserialize)]
pub struct Connection {
    version: u32,
    files: Vec<ChangedFile>,
}

#[derive(Serialize, Deserialize)]
struct ChangedFile {
    path: PathBuf,
    format: Format,
    /// The file and the folders that were made for it, the innermost first.
    created: Vec<PathBuf>,
    /// While the file has this digest, `undo` gives back its old bytes.
    digest: Digest,
    undo: Vec<(Range<usize>, Vec<u8>)>,
    settings: Vec<ChangedSetting>,
}

#[derive(Serialize, Deserialize)]
struct ChangedSetting {
    key: Vec<String>,
    ours: String,
    previous: Option<String>,
}

/// Settings for one file, each as its key and its value.
pub struct Wanted {
    pub path: PathBuf,
    pub format: Format,
    pub settings: Vec<(Vec<String>, String)>,
}

impl Connection {
    pub fn plan(wanted: Vec<Wanted>) -> Result<(Self, Vec<FileChange>)> {
        let planned: Result<Vec<_>> = wanted.into_iter().map(ChangedFile::plan).collect();
        let (files, changes) = planned?.into_iter().unzip();
        Ok((Self { version: VERSION, files }, changes))
    }

    pub fn load(path: &Path) -> Result<Option<Self>> {
        let Some(text) = read(path)? else { return Ok(None) };
        let stored =
            serde_json::from_str(&text).ok().filter(|stored: &Self| stored.version == VERSION);
        stored.map(Some).with_context(|| {
            format!(
                "{} is damaged, or from a newer Bursar; take Bursar's URL out of the agent's settings by hand, and delete that file",
                path.display()
            )
        })
    }

    pub fn store(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_vec(self)?;
        write_private(path, &json).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Each file and its settings, as lines of a diff. The files' own lines may hold keys.
    pub fn described(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for ChangedFile { path, created, settings, .. } in &self.files {
            lines.push(format!(
                "{}{}",
                path.display(),
                if created.is_empty() { "" } else { " (new)" }
            ));
            for ChangedSetting { key, ours, previous } in settings {
                let name = key.join(".");
                lines.extend(previous.as_ref().map(|value| format!("  - {name} = {value}")));
                lines.push(format!("  + {name} = {ours}"));
            }
        }
        lines
    }

    /// The changes that take it back.
    pub fn undo(&self) -> Result<Vec<FileChange>> {
        let mut changes = self.files.iter().map(ChangedFile::undo).collect::<Result<Vec<_>>>()?;
        changes.retain(|change| change.before != change.after);
        Ok(changes)
    }

    /// Those that it made, if they are empty again.
    pub fn remove_folders(&self) {
        for path in self.files.iter().rev().flat_map(|file| &file.created) {
            drop(std::fs::remove_dir(path));
        }
    }
}

impl ChangedFile {
    fn plan(Wanted { path, format, settings: wanted }: Wanted) -> Result<(Self, FileChange)> {
        let before = read(&path)?;
        let old = before.as_deref().unwrap_or_default();
        let mut new = old.to_owned();
        let mut settings = Vec::new();
        for (key, ours) in wanted {
            new = format.set(&new, &key, &ours).with_context(|| unchangeable(&path))?;
            let previous = format.get(old, &key);
            ensure!(
                !previous.as_ref().is_some_and(|url| url.contains("{env:")),
                "{} in {} follows a variable, and would no longer; put the URL itself there, or use `bursar run`",
                key.join("."),
                path.display()
            );
            settings.push(ChangedSetting { previous, key, ours });
        }
        let steps = capture_diff_slices(Algorithm::Myers, old.as_bytes(), new.as_bytes());
        let differing = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
        let undo =
            differing.map(|step| (step.new_range(), old.as_bytes()[step.old_range()].to_vec()));
        let created =
            path.ancestors().take_while(|path| !path.exists()).map(PathBuf::from).collect();
        let file = Self {
            path: path.clone(),
            format,
            created,
            digest: Digest::of(&new),
            undo: undo.collect(),
            settings,
        };
        Ok((file, FileChange { path, before, after: Some(new) }))
    }

    fn undo(&self) -> Result<FileChange> {
        let before = read(&self.path)?;
        let after = match &before {
            None => None,
            Some(text) if Digest::of(text) != self.digest => Some(self.without_our_settings(text)?),
            Some(_) if !self.created.is_empty() => None,
            Some(text) => Some(self.old_text(text)?),
        };
        Ok(FileChange { path: self.path.clone(), before, after })
    }

    fn old_text(&self, unchanged: &str) -> Result<String> {
        let mut bytes = unchanged.as_bytes().to_vec();
        for (range, old) in self.undo.iter().rev() {
            ensure!(bytes.get(range.clone()).is_some(), "the record of the connection is damaged");
            bytes.splice(range.clone(), old.iter().copied());
        }
        Ok(String::from_utf8(bytes)?)
    }

    /// For a file that its user or its agent has changed since.
    fn without_our_settings(&self, text: &str) -> Result<String> {
        let mut text = text.to_owned();
        for ChangedSetting { key, ours, previous } in &self.settings {
            let undone = self.format.unset(&text, key, ours, previous.as_deref());
            text = undone.with_context(|| unchangeable(&self.path))?;
        }
        Ok(text)
    }
}

fn unchangeable(path: &Path) -> String {
    format!("cannot change {}; mend that file", path.display())
}
