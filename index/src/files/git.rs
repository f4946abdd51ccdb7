//! What git knows of a folder. Without git, or outside a repository, that is nothing.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub fn tracked(root: &Path) -> Vec<String> {
    list_files(root, &["--recurse-submodules"])
}

/// The files and whole folders that git neither tracks nor shows. A folder ends with a slash.
pub fn ignored(root: &Path) -> Vec<String> {
    list_files(root, &["--others", "--ignored", "--exclude-standard", "--directory"])
}

pub fn is_in_repository(root: &Path) -> bool {
    root.ancestors().any(|folder| folder.join(".git").exists())
}

fn list_files(root: &Path, flags: &[&str]) -> Vec<String> {
    if !is_in_repository(root) {
        return Vec::new();
    }
    let mut git = Command::new("git");
    // An agent can write the repository's settings, and that one names a program to run.
    git.current_dir(root).args(["-c", "core.fsmonitor=false", "ls-files", "-z"]).args(flags);
    // In a hook, these would name another checkout's files.
    git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    let listed = git.stdin(Stdio::null()).output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listed).split_terminator('\0').map(str::to_owned).collect()
}

/// For a worktree, the folder that holds its repository's `.git`.
pub fn main_checkout(folder: &Path) -> Option<PathBuf> {
    let link = folder.join(".git");
    if !link.is_file() {
        return None;
    }
    let text = std::fs::read_to_string(link).ok()?;
    let own = folder.join(text.strip_prefix("gitdir:")?.trim());
    let main = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.parent()?;
    Some(main.canonicalize().unwrap_or(main.to_owned()))
}
