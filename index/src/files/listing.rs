//! The files of a folder: those that git tracks, and the others that its rules do not ignore.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::DirEntry;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::git;
use super::omission::{MAX_FILE_BYTES, Omission};

const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".svn", ".jj"];

/// A file that may be worth indexing.
pub struct Listed {
    /// From the root.
    pub path: String,
    /// Changes whenever the file may have.
    pub stamp: u64,
}

#[derive(Default)]
pub struct Listing {
    pub files: Vec<Listed>,
    /// By path. A folder's ends with a slash.
    pub left_out: BTreeMap<String, Omission>,
    /// The files that are listed only because git tracks them.
    pub only_tracked: HashSet<String>,
}

/// `home` is Bursar's own folder.
pub fn list(root: &Path, home: &Path) -> Listing {
    let home = home.canonicalize().unwrap_or_default();
    let mut listing = Listing::default();
    let mut walked = HashSet::new();
    let tracked = std::thread::scope(|scope| {
        let tracked = scope.spawn(|| git::tracked(root));
        let folders_left_out = Arc::new(Mutex::new(BTreeMap::new()));
        for entry in walk(root, enters(root, &home, folders_left_out.clone())) {
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let (Some(path), Ok(metadata)) = (path.to_str(), entry.metadata()) else { continue };
            listing.add(path, &metadata);
            walked.insert(path.to_owned());
        }
        listing.left_out.append(&mut folders_left_out.lock());
        tracked.join().unwrap_or_default()
    });
    for path in tracked.into_iter().filter(|path| !walked.contains(path)) {
        let full = root.join(&path);
        let is_among_keys =
            path.split('/').any(|name| Omission::of_folder(name) == Some(Omission::Secret));
        let is_in_own_home = home.starts_with(root) && full.starts_with(&home);
        if let Some(metadata) =
            full.symlink_metadata().ok().filter(|_| !is_among_keys && !is_in_own_home)
        {
            listing.add(&path, &metadata);
            listing.only_tracked.insert(path);
        }
    }
    listing.files.sort_unstable_by(|one, other| one.path.cmp(&other.path));
    listing
}

/// Those of the paths that the ignore rules still let through.
pub fn not_ignored<'a>(root: &Path, paths: impl Iterator<Item = &'a str>) -> HashSet<PathBuf> {
    let wanted = Vec::from_iter(paths.map(|path| root.join(path)));
    let leads_there =
        move |step: &DirEntry| wanted.iter().any(|path| path.starts_with(step.path()));
    walk(root, leads_there).map(DirEntry::into_path).collect()
}

/// Follows git's ignore rules, and no links.
fn walk(
    root: &Path,
    enters: impl Fn(&DirEntry) -> bool + Send + Sync + 'static,
) -> impl Iterator<Item = DirEntry> {
    let in_repository = git::is_in_repository(root);
    ignore::WalkBuilder::new(root)
        .hidden(false)
        // Outside a repository, the ignore files of the folders above are no business of ours.
        .require_git(in_repository)
        .parents(in_repository)
        .filter_entry(enters)
        .build()
        .flatten()
}

/// Whether a walk takes an entry. It notes the folders that it passes over.
fn enters(
    root: &Path,
    home: &Path,
    left_out: Arc<Mutex<BTreeMap<String, Omission>>>,
) -> impl Fn(&DirEntry) -> bool + use<> {
    let root = root.to_owned();
    let home = home.to_owned();
    move |entry| {
        let name = entry.file_name().to_string_lossy();
        if VERSION_CONTROL.contains(&&*name) || entry.path() == home {
            return false;
        }
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let Some(omission) = is_folder.then(|| omission_of(entry.path(), &name)).flatten() else {
            return true;
        };
        let path = entry.path().strip_prefix(&root).unwrap_or(entry.path());
        left_out.lock().insert(format!("{}/", path.display()), omission);
        false
    }
}

fn omission_of(folder: &Path, name: &str) -> Option<Omission> {
    Omission::of_folder(name).or_else(|| git::main_checkout(folder).map(|_| Omission::Worktree))
}

impl Listing {
    fn add(&mut self, path: &str, metadata: &Metadata) {
        let omission = if metadata.is_symlink() {
            Some(Omission::Link)
        } else if !metadata.is_file() || metadata.len() == 0 {
            return;
        } else {
            let by_name = Omission::by_name(path.rsplit('/').next().unwrap_or(path));
            by_name.or((metadata.len() > MAX_FILE_BYTES).then_some(Omission::TooLarge))
        };
        match omission {
            Some(omission) => _ = self.left_out.insert(path.to_owned(), omission),
            None => self.files.push(Listed { path: path.to_owned(), stamp: stamp(metadata) }),
        }
    }
}

fn stamp(file: &Metadata) -> u64 {
    let facts = [file.ino(), file.len(), file.ctime() as u64, file.ctime_nsec() as u64];
    xxh3_64(facts.map(u64::to_le_bytes).as_flattened())
}
