//! Folders such as `v1`, beside which a later version stands.

use std::collections::HashMap;

use crate::build::Catalogue;

/// A path of the form `{parent}v{number}/{rest}`.
struct VersionedPath<'a> {
    parent: &'a str,
    number: u32,
    rest: &'a str,
}

/// Splits a path at its first `vN` folder, except that one at the very top is tried last.
fn versioned(path: &str) -> Option<VersionedPath<'_>> {
    let after_slashes = path.match_indices('/').map(|(slash, _)| slash + 1);
    after_slashes.chain([0]).find_map(|start| {
        let (parent, below) = path.split_at(start);
        let (number, rest) = below.strip_prefix('v')?.split_once('/')?;
        Some(VersionedPath { parent, number: number.parse().ok()?, rest })
    })
}

/// The highest version in each folder that has `vN` folders.
pub struct Versions<'a>(HashMap<&'a str, u32>);

impl<'a> Versions<'a> {
    pub fn of(catalogue: &'a Catalogue) -> Self {
        let mut latest: HashMap<&str, u32> = HashMap::new();
        for VersionedPath { parent, number, rest } in
            catalogue.indexed().filter_map(|(path, _)| versioned(path))
        {
            // A first version is often kept in a folder, while its successor takes the old place.
            let has_successor =
                number <= 1 && catalogue.files.contains_key(&format!("{parent}{rest}"));
            let known = latest.entry(parent).or_default();
            *known = (number + u32::from(has_successor)).max(*known);
        }
        Self(latest)
    }

    /// The file's folder, such as `v1`, if that is superseded.
    pub fn old_one_of(&self, path: &str) -> Option<String> {
        let VersionedPath { parent, number, .. } = versioned(path)?;
        (number < *self.0.get(parent)?).then(|| format!("v{number}"))
    }
}
