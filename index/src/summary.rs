//! What `bursar index` says of an index.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::embed::Embedder;
use crate::files::{self, Listing, Omission};
use crate::index::{Published, Refreshed};

const EXAMPLES: usize = 4;

pub fn summary(
    refreshed: &Refreshed,
    listing: &Listing,
    embedder: Option<&Embedder>,
    changed: usize,
) -> Value {
    let Published { manifest, build } = refreshed.published;
    let catalogue = &build.catalogue;
    let mut left_out: BTreeMap<Omission, Vec<String>> = BTreeMap::new();
    let mut add = |omission: Omission, path: &str| {
        left_out.entry(omission).or_default().push(path.to_owned())
    };
    for path in
        files::ignored(&manifest.root).iter().filter(|path| !listing.left_out.contains_key(*path))
    {
        add(Omission::Ignored, path);
    }
    for (path, omission) in &listing.left_out {
        add(*omission, path);
    }
    for (path, entry) in &catalogue.files {
        entry.omission.inspect(|omission| add(*omission, path));
    }
    let describe = |(omission, mut paths): (Omission, Vec<String>)| {
        let count = paths.len();
        // A folder may hide much, and one near the top the most.
        paths.sort_by_cached_key(|path| (!path.ends_with('/'), path.matches('/').count()));
        paths.truncate(EXAMPLES);
        json!({"why": omission.words(), "count": count, "examples": paths})
    };
    json!({
        "files": catalogue.indexed().count(),
        "chunks": catalogue.chunks(),
        "changed": changed,
        "model": refreshed.published.own(embedder).map(|embedder| &embedder.tag),
        "without_vectors": catalogue.files.values().filter(|entry| entry.lacks_vectors).count(),
        "left_out": Vec::from_iter(left_out.into_iter().map(describe)),
    })
}
