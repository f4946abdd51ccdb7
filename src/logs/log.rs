//! One log: a file, or one of opencode's sessions.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use super::opencode::Session;
use crate::digest::Digest;
use crate::time::Millis;

#[derive(Clone, Debug)]
pub enum Form {
    File,
    /// A session in opencode's database.
    Database(Session),
    /// A folder with a file for each of a session's messages, from an older opencode.
    MessageFolder,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub path: PathBuf,
    pub(super) form: Form,
    /// Changes when the log does.
    pub stamp: Digest,
    pub bytes: u64,
    /// It stands in for the time of a log that gives none.
    pub(super) modified: Millis,
    /// Where the file system does not say, when it was modified.
    pub(super) created: Option<SystemTime>,
    /// The user named this very file, so it is an error if it cannot be used.
    pub is_named: bool,
}

impl Log {
    pub(super) fn new(path: PathBuf, form: Form, metadata: &Metadata) -> Self {
        let modified =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let modified = modified.unwrap_or_default();
        Self {
            path,
            form,
            stamp: Digest(metadata.len()).and(Digest(modified.as_nanos() as u64)),
            bytes: metadata.len(),
            modified: modified.as_millis() as Millis,
            created: metadata.created().or(metadata.modified()).ok(),
            is_named: false,
        }
    }

    /// The same from one import to the next.
    pub fn key(&self) -> Digest {
        let of_path = Digest::of(self.path.as_os_str().as_encoded_bytes());
        match &self.form {
            Form::Database(session) => of_path.and(Digest::of(&session.id)),
            Form::File | Form::MessageFolder => of_path,
        }
    }

    pub fn name(&self) -> String {
        match &self.form {
            Form::Database(session) => session.id.clone(),
            Form::File | Form::MessageFolder => {
                self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
            }
        }
    }
}
