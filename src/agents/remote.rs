//! The name that a repository has in every checkout: the last part of its remote's URL.

use std::path::{Path, PathBuf};

use super::name::clipped_name;
use super::project::{Project, linked_git_folder, main_checkout};
use crate::text::read_lossy;

const MAX_CONFIG_BYTES: u64 = 1 << 20;
/// A clone of a folder has that folder's name, which may itself be a clone.
const MAX_LOCAL_CLONES: usize = 8;

impl Project {
    pub fn name_in_team(&self) -> String {
        let of_remote = if self.is_named { None } else { repository_name(&self.root) };
        of_remote.unwrap_or_else(|| self.name.clone())
    }
}

/// `None` if the checkout has no remote.
fn repository_name(checkout: &Path) -> Option<String> {
    let mut folder = checkout.to_owned();
    let mut url = remote_of(&folder)?;
    for _ in 0..MAX_LOCAL_CLONES {
        folder = folder.join(url.strip_prefix("file://").unwrap_or(&url));
        let Some(further) = remote_of(&folder) else { break };
        url = further;
    }
    let path = url.split(['?', '#']).next()?.trim_end_matches(['/', '\\', '.']);
    let path = path.strip_suffix(".git").unwrap_or(path);
    let name = path.rsplit(['/', '\\', ':', '@']).find(|part| !part.is_empty())?;
    Some(clipped_name(name))
}

fn remote_of(checkout: &Path) -> Option<String> {
    let path = git_folder(checkout).join("config");
    // An agent can write here, and to open a pipe would block.
    path.metadata().ok().filter(|file| file.is_file() && file.len() < MAX_CONFIG_BYTES)?;
    remote_in(&read_lossy(&path).ok()?)
}

/// The one that all worktrees share. A bare repository is its own.
fn git_folder(checkout: &Path) -> PathBuf {
    match linked_git_folder(checkout) {
        Some(linked) if main_checkout(checkout).is_some() => linked.join("../.."),
        Some(linked) => linked,
        None if checkout.join(".git").is_dir() => checkout.join(".git"),
        None => checkout.to_owned(),
    }
}

/// The URL of `origin`, or else of the first remote.
fn remote_in(config: &str) -> Option<String> {
    let mut section = "";
    let mut first = None;
    for line in config.lines().map(str::trim) {
        if line.starts_with('[') {
            section = line;
        }
        let Some((key, value)) = line.split_once('=') else { continue };
        if !section.starts_with("[remote ") || !key.trim().eq_ignore_ascii_case("url") {
            continue;
        }
        let url = value.trim().trim_matches('"').to_owned();
        if section.starts_with(r#"[remote "origin"]"#) {
            return Some(url);
        }
        first.get_or_insert(url);
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checkout(folder: &Path, url: &str) -> Option<String> {
        std::fs::create_dir_all(folder.join(".git")).unwrap();
        let config = format!(
            "[submodule \"lib\"]\n\turl = lib.git\n[remote \"fork\"]\r\n\turl = other.git\r\n[remote \"origin\"]\n\turl = {url}\n"
        );
        std::fs::write(folder.join(".git/config"), config).unwrap();
        repository_name(folder)
    }

    #[test]
    fn every_way_to_write_a_remote_gives_one_name() {
        let base = tempfile::tempdir().unwrap();
        let first = base.path().join("first");
        for url in [
            "git@github.com:acme/shop.git",
            "https://token:s3cret@github.com/acme/shop",
            "https://github.com/acme/shop.git/",
            "ssh://git@host:2222/group/sub/shop.git",
            "\"https://dev.azure.com/acme/p/_git/shop?x=1\"",
            "host:shop",
            "/srv/git/shop/.git",
        ] {
            assert_eq!(checkout(&first, url).as_deref(), Some("shop"), "{url}");
        }
        let of_clone = checkout(&base.path().join("second"), first.to_str().unwrap());
        assert_eq!(of_clone.as_deref(), Some("shop"));

        let worktree = base.path().join("fix");
        std::fs::create_dir_all(first.join(".git/worktrees/fix")).unwrap();
        std::fs::create_dir(&worktree).unwrap();
        std::fs::write(worktree.join(".git"), "gitdir: ../first/.git/worktrees/fix").unwrap();
        assert_eq!(repository_name(&worktree).as_deref(), Some("shop"));
        assert_eq!(repository_name(base.path()), None);
    }
}
