//! A worktree's index begins as a copy of its repository's, so only what differs is embedded.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::files;
use crate::manifest::{Folder, Manifest, create_private};

/// Whether the folder is a worktree of a checkout that has an index.
pub fn can_copy(home: &Path, root: &Path) -> bool {
    files::main_checkout(root).is_some_and(|main| Folder::of(home, &main).exists())
}

/// Returns the copy's manifest, or `None` if there is nothing to copy. The caller has locked `folder`.
pub fn copy(home: &Path, root: &Path, folder: &Folder) -> Result<Option<Manifest>> {
    let Some(main) = files::main_checkout(root) else { return Ok(None) };
    let original = Folder::of(home, &main);
    if !original.exists() {
        return Ok(None);
    }
    remove_copies(home, |manifest| !manifest.root.exists());
    let _lock = original.lock()?;
    let mut manifest = Manifest::new(root.to_owned());
    // An index in an older format is of no use, and the copy then begins empty.
    if let Some(Manifest { model, chosen_at, .. }) = original.manifest()? {
        let build = folder.build(model.as_deref());
        drop(fs::remove_dir_all(&build));
        copy_folder(&original.build(model.as_deref()), &build)?;
        manifest.model = model;
        manifest.chosen_at = chosen_at;
    }
    manifest.copied_from = Some(main);
    Ok(Some(manifest))
}

/// Removes those indexes of worktrees that nobody asked for.
pub fn remove_copies(home: &Path, such: impl Fn(&Manifest) -> bool) {
    for folder in Folder::all(home) {
        let copy =
            folder.manifest().ok().flatten().filter(|manifest| manifest.copied_from.is_some());
        if copy.is_some_and(|manifest| such(&manifest)) {
            drop(folder.remove());
        }
    }
}

/// LanceDB never changes a file of rows or of an index, so those can be shared.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    create_private(to)?;
    for entry in fs::read_dir(from)? {
        let path = entry?.path();
        let target = to.join(path.strip_prefix(from)?);
        if path.is_dir() {
            copy_folder(&path, &target)?;
            continue;
        }
        let is_linked =
            path.extension() == Some("lance".as_ref()) && fs::hard_link(&path, &target).is_ok();
        if !is_linked {
            fs::copy(&path, &target)?;
        }
    }
    Ok(())
}
