//! Turns text into vectors of length 1, with a local table or through an endpoint.

mod distil;
mod endpoint;
mod hub;
mod table;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::manifest::create_private;
use crate::options::Options;
use endpoint::Endpoint;
use table::Table;

/// Part of a prepared table's name, so that a table in another format is never read.
const TABLE_FORMAT: u32 = 1;

pub struct Embedder {
    /// Changes with the model, so that an index knows when to rebuild.
    pub tag: String,
    kind: Kind,
}

enum Kind {
    Table(Box<Table>),
    Endpoint(Endpoint),
}

impl Embedder {
    /// The configured model, if using it takes no download.
    pub fn at_hand(options: &Options) -> Option<Self> {
        if !options.wants_vectors() {
            return None;
        }
        match &options.endpoint {
            Some(url) => Some(Self {
                tag: options.model.clone(),
                kind: Kind::Endpoint(Endpoint::new(url, options).ok()?),
            }),
            None => Self::load(options).ok(),
        }
    }

    fn load(options: &Options) -> Result<Self> {
        let folder = prepared_folder(options);
        let version = folder.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            tag: format!("{} ({version})", options.model),
            kind: Kind::Table(Table::load(&folder)?.into()),
        })
    }

    /// Downloads the model unless it is a folder, and prepares its table, once for all projects.
    pub fn fetch(options: &Options) -> Result<Self> {
        let models = options.home.join("models");
        let prepared = prepared_folder(options);
        create_private(&models)?;
        let download = tempfile::tempdir_in(&models)?;
        let staged = tempfile::tempdir_in(&models)?;
        let local = Path::new(&options.model);
        let source = if local.is_dir() {
            local
        } else {
            hub::download(&options.model, download.path())?;
            download.path()
        };
        distil::prepare(source, staged.path()).with_context(|| {
            format!("{} is neither a Model2Vec model nor a BERT sentence model", options.model)
        })?;
        // What stands there is damaged, or another process's equal work.
        drop(std::fs::remove_dir_all(&prepared));
        drop(std::fs::rename(staged.path(), prepared));
        Self::load(options)
    }

    pub fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = match &self.kind {
            Kind::Table(table) => {
                texts.par_iter().map(|text| table.embed(text)).collect::<Result<_>>()?
            }
            Kind::Endpoint(endpoint) => endpoint.embed(texts)?,
        };
        for vector in &mut vectors {
            normalise(vector);
        }
        Ok(vectors)
    }

    /// A model behind an endpoint can change under its name.
    pub fn embed_as_wide_as(&self, texts: &[String], width: usize) -> Result<Vec<Vec<f32>>> {
        let vectors = self.embed(texts)?;
        ensure!(
            vectors.iter().all(|vector| vector.len() == width),
            "the model's vectors have another size than the index's; run `bursar index --remove`, and index again"
        );
        Ok(vectors)
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.kind, Kind::Endpoint(_))
    }

    /// The numbers in a vector. An endpoint tells that only by embedding something.
    pub fn width(&self) -> Result<usize> {
        let vectors = self.embed(&["width".into()])?;
        Ok(vectors[0].len())
    }
}

/// A model in a folder is prepared anew when its weights change.
fn prepared_folder(options: &Options) -> PathBuf {
    let weights = Path::new(&options.model).join(hub::WEIGHTS).metadata().ok();
    let size_and_time = weights.map(|file| (file.len(), file.modified().ok()));
    let version = format!("{TABLE_FORMAT} {} {size_and_time:?}", options.model);
    let hash = xxh3_64(version.as_bytes()) as u32;
    options.home.join("models").join(format!("{hash:08x}"))
}

fn normalise(vector: &mut [f32]) {
    let length = dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
    for part in vector {
        *part /= length;
    }
}

/// In lanes, which lets the compiler use vector instructions.
pub fn dot(one: &[f32], other: &[f32]) -> f32 {
    const LANES: usize = 8;
    let (one_blocks, one_rest) = one.as_chunks::<LANES>();
    let (other_blocks, other_rest) = other.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (one, other) in one_blocks.iter().zip(other_blocks) {
        for lane in 0..LANES {
            sums[lane] += one[lane] * other[lane];
        }
    }
    let rest: f32 = one_rest.iter().zip(other_rest).map(|(one, other)| one * other).sum();
    sums.iter().sum::<f32>() + rest
}
