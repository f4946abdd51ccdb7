//! The secrets guard, for code that leaves the index.

use std::path::Path;

use bursar_secrets::{Secret, find_secrets, project_secrets, withhold};

use crate::files;
use crate::options::SecretsMode;

pub struct Guard {
    is_on: bool,
    /// The values in the project's own `.env` files.
    known: Vec<String>,
}

impl Guard {
    pub fn new(root: &Path, mode: SecretsMode) -> Self {
        // A subfolder or a worktree has the same secrets as its repository, but not its `.env` files.
        let mut folders = vec![root.to_owned()];
        for checkout in root.ancestors().filter(|folder| folder.join(".git").exists()) {
            folders.push(checkout.to_owned());
            folders.extend(files::main_checkout(checkout));
        }
        folders.dedup();
        Self {
            is_on: mode != SecretsMode::Off,
            known: project_secrets(&folders, |bytes| files::decode(&bytes)),
        }
    }

    pub fn find(&self, text: &str) -> Vec<Secret> {
        if self.is_on { find_secrets(text, false, &self.known) } else { Vec::new() }
    }

    pub fn clean(&self, text: &str) -> String {
        withhold(text, &self.find(text))
    }
}
