//! What a build knows of each file, so that a look at the disk need not read the table.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files::Omission;
use crate::manifest::write_json;

const FILE: &str = "files.json";

/// The default stands for a file whose rows are being replaced, and equals no file on the disk.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub stamp: u64,
    pub hash: u64,
    pub chunks: usize,
    /// In terms.
    pub length: usize,
    /// No model was at hand when it was indexed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_vectors: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omission: Option<Omission>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Catalogue {
    /// By path.
    pub files: BTreeMap<String, Entry>,
    /// The number of chunks when LanceDB's indexes were made, if they have been.
    pub chunks_when_indexed: Option<usize>,
    /// What the table has had since those were last brought up to date.
    pub new_chunks: usize,
    pub updates: usize,
}

impl Catalogue {
    pub fn load(build: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(build.join(FILE))?)?)
    }

    pub fn save(&self, build: &Path) -> Result<()> {
        write_json(build, FILE, self)
    }

    /// The files that have chunks.
    pub fn indexed(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.files.iter().filter(|(_, entry)| entry.chunks > 0)
    }

    pub fn chunks(&self) -> usize {
        self.files.values().map(|entry| entry.chunks).sum()
    }

    pub fn mean_length(&self) -> f32 {
        let total: usize = self.files.values().map(|entry| entry.length).sum();
        total.max(1) as f32 / self.indexed().count().max(1) as f32
    }
}
