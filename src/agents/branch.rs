//! The git branch that an agent works on.

use std::io::Read;
use std::path::Path;

use super::name::clipped_name;
use super::project::linked_git_folder;

const MAX_HEAD_BYTES: u64 = 4096;

/// Empty if the checkout is on none, or is no repository.
pub fn branch_in(checkout: &Path) -> String {
    let git_folder = linked_git_folder(checkout).unwrap_or_else(|| checkout.join(".git"));
    let path = git_folder.join("HEAD");
    let mut head = String::new();
    // An agent can write here, and to open a pipe would block.
    if path.is_file() {
        drop(
            std::fs::File::open(path)
                .and_then(|file| file.take(MAX_HEAD_BYTES).read_to_string(&mut head)),
        );
    }
    clipped_name(branch_name(head.trim().strip_prefix("ref: refs/heads/").unwrap_or_default()))
}

/// Empty for what git says in place of a name: of a detached head, and in the `HEAD` file of a reftable.
pub fn branch_name(name: &str) -> &str {
    if ["HEAD", ".invalid"].contains(&name) { "" } else { name }
}
