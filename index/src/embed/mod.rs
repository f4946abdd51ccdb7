//! Turns text into vectors of length 1, with a local table or through an endpoint.

mod distil;
mod endpoint;
mod hub;
mod table;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::options::Options;
use endpoint::Endpoint;
use table::Table;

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
        match &options.endpoint {
            _ if !options.wants_vectors() => None,
            Some(url) => Some(Self {
                tag: options.model.clone(),
                kind: Kind::Endpoint(Endpoint::new(url, options)),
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
        let (models, prepared) = (options.home.join("models"), prepared_folder(options));
        crate::manifest::create_private(&models)?;
        let (download, staged) = (tempfile::tempdir_in(&models)?, tempfile::tempdir_in(&models)?);
        let source = match Path::new(&options.model) {
            folder if folder.is_dir() => folder,
            _ => hub::download(&options.model, download.path()).map(|()| download.path())?,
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
            let length = dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
            vector.iter_mut().for_each(|part| *part /= length);
        }
        Ok(vectors)
    }
}

/// A model in a folder is prepared anew when its weights change.
fn prepared_folder(options: &Options) -> PathBuf {
    let weights = Path::new(&options.model).join(hub::WEIGHTS).metadata().ok();
    let version =
        format!("1 {} {:?}", options.model, weights.map(|file| (file.len(), file.modified().ok())));
    options
        .home
        .join("models")
        .join(format!("{:08x}", xxhash_rust::xxh3::xxh3_64(version.as_bytes()) as u32))
}

/// In lanes, which lets the compiler use vector instructions.
pub fn dot(one: &[f32], other: &[f32]) -> f32 {
    let ((one, one_rest), (other, other_rest)) = (one.as_chunks::<8>(), other.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (one, other) in one.iter().zip(other) {
        (0..8).for_each(|lane| lanes[lane] += one[lane] * other[lane]);
    }
    lanes.iter().sum::<f32>()
        + one_rest.iter().zip(other_rest).map(|(one, other)| one * other).sum::<f32>()
}
