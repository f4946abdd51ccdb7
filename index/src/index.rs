//! One folder's index, kept equal to the disk.
//!
//! Each row carries its file's hash, so the table itself says what is indexed. An update that is
//! killed leaves some files out, and the next one adds them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use crate::chunk::{self, Chunk};
use crate::corpus::Corpus;
use crate::embed::Embedder;
use crate::files::{self, Listed};
use crate::manifest::{Folder, Manifest};
use crate::options::Options;
use crate::store::Store;

const FILES_PER_COMMIT: usize = 400;
const UPDATES_PER_PRUNE: u64 = 16;

/// A clone is a snapshot, which can be searched while the original is updated.
#[derive(Clone)]
pub struct Index {
    pub root: PathBuf,
    pub corpus: Arc<Corpus>,
    pub published: Option<(Manifest, Store)>,
    options: Options,
    /// The stamps of files that were read and needed no change to the table.
    settled: HashMap<String, u64>,
}

impl Index {
    pub fn open(options: &Options, root: &Path) -> Result<Self> {
        let root =
            root.canonicalize().with_context(|| format!("cannot open {}", root.display()))?;
        ensure!(root.is_dir(), "{} is no folder", root.display());
        Ok(Self {
            root,
            corpus: Arc::default(),
            published: None,
            options: options.clone(),
            settled: HashMap::new(),
        })
    }

    fn folder(&self) -> Folder {
        Folder::of(&self.options.home, &self.root)
    }

    pub fn exists(&self) -> bool {
        self.folder().exists()
    }

    pub fn model(&self) -> Option<&str> {
        self.published.as_ref()?.0.model.as_deref()
    }

    /// Brings the index up to the disk and the model, and returns the number of files that changed.
    pub fn refresh(&mut self, embedder: Option<&Embedder>, show_progress: bool) -> Result<usize> {
        let folder = self.folder();
        let _lock = folder.lock()?;
        self.catch_up(&folder)?;
        let listed = files::list(&self.root, &self.options.home);
        let model = embedder.map(|embedder| embedder.tag.clone());
        let Some((mut manifest, mut store)) =
            self.published.clone().filter(|(manifest, _)| manifest.model == model)
        else {
            return self.rebuild(&folder, &listed, embedder, show_progress);
        };

        let changed: Vec<&Listed> = listed.iter().filter(|file| self.has_changed(file)).collect();
        let (present, replaced): (HashSet<&str>, HashSet<&str>) = (
            listed.iter().map(|file| &*file.path).collect(),
            changed.iter().map(|file| &*file.path).collect(),
        );
        let is_stale = |path: &str| replaced.contains(path) || !present.contains(path);
        let stale: Vec<&str> = self
            .corpus
            .files
            .iter()
            .map(|file| &*file.path)
            .filter(|path| is_stale(path))
            .collect();
        let count = changed.len() + stale.iter().filter(|path| !replaced.contains(*path)).count();
        if count == 0 {
            return Ok(0);
        }
        // Announced first, so that other processes load whatever part of the update is made.
        manifest.revision += 1;
        folder.publish(&manifest)?;
        store.remove(&stale)?;
        let mut chunks: Vec<Chunk> =
            self.corpus.chunks.iter().filter(|chunk| !is_stale(&chunk.path)).cloned().collect();
        chunks.extend(self.add(&store, &changed, embedder, show_progress)?);
        if manifest.revision % UPDATES_PER_PRUNE == 0 {
            drop(
                store.prune().inspect_err(|error| {
                    crate::note(&format!("cannot prune the index: {error:#}"))
                }),
            );
        }
        self.consider_ann(&mut store, &mut chunks)?;
        (self.corpus, self.published) = (Arc::new(Corpus::new(chunks)), Some((manifest, store)));
        Ok(count)
    }

    /// Loads what another process has published. A table that cannot be read is built again.
    fn catch_up(&mut self, folder: &Folder) -> Result<()> {
        let manifest = folder.manifest()?;
        if manifest.as_ref() != self.published.as_ref().map(|(known, _)| known) {
            let load = |manifest: Manifest| {
                let store = Store::open(&folder.0.join(&manifest.build))?;
                anyhow::Ok((store.load(manifest.model.is_some())?, (manifest, store)))
            };
            let loaded = manifest
                .map(load)
                .transpose()
                .inspect_err(|error| crate::note(&format!("rebuilding a damaged index: {error}")));
            let (chunks, published) = loaded.ok().flatten().unzip();
            (self.corpus, self.published) =
                (Arc::new(Corpus::new(chunks.unwrap_or_default())), published);
            self.settled.clear();
        }
        Ok(())
    }

    fn has_changed(&mut self, file: &Listed) -> bool {
        let known =
            self.corpus.file(&file.path).map(|known| &self.corpus.chunks[known.chunks.start]);
        if known.is_some_and(|known| known.stamp == file.stamp)
            || self.settled.get(&file.path) == Some(&file.stamp)
        {
            return false;
        }
        let read = files::read(&self.root, &file.path);
        let differs = match known {
            Some(known) => read.is_none_or(|(_, hash)| hash != known.hash),
            None => read.and_then(|(bytes, _)| text(&bytes)).is_some(),
        };
        if !differs {
            self.settled.insert(file.path.clone(), file.stamp);
        }
        differs
    }

    /// Builds a new table beside the old one, which serves until this is whole.
    fn rebuild(
        &mut self,
        folder: &Folder,
        listed: &[Listed],
        embedder: Option<&Embedder>,
        show_progress: bool,
    ) -> Result<usize> {
        let build = tempfile::Builder::new().prefix("build-").tempdir_in(&folder.0)?;
        let probe = embedder.map(|embedder| embedder.embed(&["width".into()])).transpose()?;
        let mut store = Store::create(build.path(), probe.map_or(0, |vectors| vectors[0].len()))?;
        let mut chunks =
            self.add(&store, &listed.iter().collect::<Vec<_>>(), embedder, show_progress)?;
        self.consider_ann(&mut store, &mut chunks)?;
        let name = build.keep().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let manifest =
            Manifest::new(self.root.clone(), name, embedder.map(|embedder| embedder.tag.clone()));
        folder.publish(&manifest)?;
        (self.corpus, self.published) = (Arc::new(Corpus::new(chunks)), Some((manifest, store)));
        Ok(self.corpus.files.len())
    }

    fn add(
        &self,
        store: &Store,
        files: &[&Listed],
        embedder: Option<&Embedder>,
        show_progress: bool,
    ) -> Result<Vec<Chunk>> {
        let bar = if show_progress {
            ProgressBar::new(files.len() as u64)
        } else {
            ProgressBar::hidden()
        };
        bar.set_style(ProgressStyle::with_template("indexing {bar:30} {pos} of {len} files")?);
        let (mut added, root) = (Vec::new(), &self.root);
        for files in files.chunks(FILES_PER_COMMIT) {
            let chunked = files
                .par_iter()
                .map(|file| chunks_of(root, file, embedder).inspect(|_| bar.inc(1)));
            let chunks = chunked.collect::<Result<Vec<_>>>()?.concat();
            store.add(&chunks)?;
            added.extend(chunks.into_iter().map(|(chunk, _)| chunk));
        }
        bar.finish_and_clear();
        Ok(added)
    }

    /// Below the threshold, comparing with every vector in memory is both exact and faster.
    fn consider_ann(&self, store: &mut Store, chunks: &mut [Chunk]) -> Result<()> {
        if !store.has_ann
            && chunks.len() >= self.options.ann_from
            && chunks.iter().any(|chunk| !chunk.vector.is_empty())
        {
            store.build_ann(chunks.len())?;
        }
        chunks.iter_mut().filter(|_| store.has_ann).for_each(|chunk| chunk.vector = Vec::new());
        Ok(())
    }
}

fn text(bytes: &[u8]) -> Option<String> {
    files::decode(bytes).filter(|text| !text.trim().is_empty() && files::is_worth_indexing(text))
}

fn chunks_of(
    root: &Path,
    file: &Listed,
    embedder: Option<&Embedder>,
) -> Result<Vec<(Chunk, String)>> {
    let Some((text, hash)) =
        files::read(root, &file.path).and_then(|(bytes, hash)| Some((text(&bytes)?, hash)))
    else {
        return Ok(Vec::new());
    };
    let chunks = chunk::split(&file.path, &text);
    let described = || {
        chunks
            .iter()
            .map(|(chunk, body)| {
                format!(
                    "{} {}\n{}",
                    chunk.path,
                    chunk.symbol,
                    &body[..body.floor_char_boundary(2000)]
                )
            })
            .collect::<Vec<_>>()
    };
    let mut vectors = embedder
        .map(|embedder| embedder.embed(&described()))
        .transpose()?
        .unwrap_or_default()
        .into_iter();
    let complete = |(chunk, body): (Chunk, &str)| {
        (
            Chunk { stamp: file.stamp, hash, vector: vectors.next().unwrap_or_default(), ..chunk },
            body.to_owned(),
        )
    };
    Ok(chunks.into_iter().map(complete).collect())
}
