//! The project that a folder belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A `.git` file of this size is no link to a repository.
const MAX_LINK_BYTES: u64 = 8192;

#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    pub name: String,
    /// The checkout that the agent works in, which may be a worktree.
    pub root: PathBuf,
    /// The name is from the settings, and not the folder's.
    pub is_named: bool,
}

impl Project {
    /// For a folder that a log names, which may be on another machine.
    pub fn of_logged(folder: &str, names: &BTreeMap<PathBuf, String>) -> Option<Self> {
        let is_from_windows = !folder.starts_with('/');
        if is_from_windows {
            let name = folder.rsplit(['\\', '/']).find(|part| !part.is_empty())?;
            let name = super::name::clipped_name(name);
            return Some(Self { name, root: folder.into(), is_named: false });
        }
        Self::of(Path::new(folder), names)
    }

    /// A folder outside any repository is its own project. `names` are the user's, by folder.
    pub fn of(folder: &Path, names: &BTreeMap<PathBuf, String>) -> Option<Self> {
        let root = folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(folder);
        let repository = main_checkout(root).unwrap_or_else(|| root.to_owned());
        let given =
            folder.ancestors().chain([repository.as_path()]).find_map(|folder| names.get(folder));
        let name = match given {
            Some(name) => name.clone(),
            None => repository.file_name()?.to_string_lossy().into_owned(),
        };
        Some(Self {
            name: super::name::clipped_name(&name),
            root: root.to_owned(),
            is_named: given.is_some(),
        })
    }
}

/// In a worktree or a submodule, `.git` is a file that names the real folder.
pub(super) fn linked_git_folder(root: &Path) -> Option<PathBuf> {
    let link = root.join(".git");
    let file = link.metadata().ok()?;
    if !file.is_file() || file.len() >= MAX_LINK_BYTES {
        return None;
    }
    let text = std::fs::read_to_string(link).ok()?;
    Some(root.join(text.strip_prefix("gitdir:")?.trim()))
}

/// A worktree's folder lies in the main checkout's `.git/worktrees`.
pub fn main_checkout(root: &Path) -> Option<PathBuf> {
    let target = linked_git_folder(root)?;
    let common = target.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    // `shop/.git` belongs to `shop`, and so does the bare repository `shop.git`.
    let is_hidden = common.file_name()?.to_string_lossy().starts_with('.');
    let checkout = if is_hidden { common.parent()?.to_owned() } else { common.with_extension("") };
    Some(checkout.canonicalize().unwrap_or(checkout))
}

/// The values in the checkout's own `.env` files.
pub fn project_secrets(checkout: &Path) -> Vec<String> {
    let mut folders = vec![checkout.to_owned()];
    // Git ignores `.env` files, so a worktree seldom has its own.
    folders.extend(main_checkout(checkout));
    bursar_secrets::project_secrets(&folders, crate::text::decode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subfolders_and_worktrees_belong_to_their_repository() {
        let base = tempfile::tempdir().unwrap();
        let base = base.path().canonicalize().unwrap();
        for folder in ["shop/.git/worktrees/fix", "shop/src/deep", "fix/src", "loose"] {
            std::fs::create_dir_all(base.join(folder)).unwrap();
        }
        std::fs::write(base.join("fix/.git"), "gitdir: ../shop/.git/worktrees/fix\n").unwrap();
        let name = |folder: &str, names: &BTreeMap<PathBuf, String>| {
            Project::of(&base.join(folder), names).unwrap().name
        };

        let none = BTreeMap::new();
        assert_eq!(
            ["shop/src/deep", "fix/src", "loose"].map(|folder| name(folder, &none)),
            ["shop", "shop", "loose"]
        );
        let own = BTreeMap::from([(base.join("shop"), "webshop".to_owned())]);
        assert_eq!(
            ["shop/src", "fix/src"].map(|folder| name(folder, &own)),
            ["webshop", "webshop"]
        );
    }

    #[test]
    fn a_worktree_has_the_secrets_of_its_main_checkout() {
        let base = tempfile::tempdir().unwrap();
        let base = base.path();
        for folder in ["shop/.git/worktrees/fix", "fix"] {
            std::fs::create_dir_all(base.join(folder)).unwrap();
        }
        std::fs::write(base.join("fix/.git"), "gitdir: ../shop/.git/worktrees/fix\n").unwrap();
        std::fs::write(base.join("shop/.env"), "DB_PASSWORD=correct-horse-9\n").unwrap();
        assert_eq!(project_secrets(&base.join("fix")), ["correct-horse-9"]);
    }
}
