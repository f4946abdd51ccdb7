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

use crate::chunk::{self, Chunk, ChunkWithText};
use crate::corpus::Corpus;
use crate::embed::Embedder;
use crate::files::{self, Listed};
use crate::manifest::{Folder, Manifest};
use crate::note::note;
use crate::options::Options;
use crate::store::Store;

const FILES_PER_COMMIT: usize = 400;
const UPDATES_PER_PRUNE: u64 = 16;
/// Only so much of a chunk's text goes into its vector.
const MAX_EMBEDDED_BYTES: usize = 2000;

#[derive(Clone, Copy)]
pub enum Progress {
    Shown,
    Hidden,
}

/// A finished build, and the manifest that names it.
#[derive(Clone)]
struct Published {
    manifest: Manifest,
    store: Store,
}

/// How the disk differs from the index.
struct Changes<'a> {
    /// Files that are new or edited.
    to_add: Vec<&'a Listed>,
    /// Indexed files that are edited or gone, in order of path.
    to_remove: Vec<String>,
    /// The number of files in either list.
    file_count: usize,
}

/// A clone is a snapshot, which can be searched while the original is updated.
#[derive(Clone)]
pub struct Index {
    pub root: PathBuf,
    pub corpus: Arc<Corpus>,
    published: Option<Published>,
    options: Options,
    /// The stamps of files that were read and needed no change to the table.
    checked_stamps: HashMap<String, u64>,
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
            checked_stamps: HashMap::new(),
        })
    }

    fn folder(&self) -> Folder {
        Folder::of(&self.options.home, &self.root)
    }

    pub fn exists(&self) -> bool {
        self.folder().exists()
    }

    pub fn model(&self) -> Option<&str> {
        self.published.as_ref()?.manifest.model.as_deref()
    }

    /// The table, if its vectors are behind an ANN index and so not in the corpus.
    pub fn ann_store(&self) -> Option<&Store> {
        let store = &self.published.as_ref()?.store;
        store.has_ann.then_some(store)
    }

    /// Brings the index up to the disk and the model, and returns the number of files that changed.
    pub fn refresh(&mut self, embedder: Option<&Embedder>, progress: Progress) -> Result<usize> {
        let folder = self.folder();
        let _lock = folder.lock()?;
        self.catch_up(&folder)?;
        let listed = files::list(&self.root, &self.options.home);
        let model = embedder.map(|embedder| embedder.tag.clone());
        match self.published.clone() {
            Some(published) if published.manifest.model == model => {
                self.update(&folder, published, &listed, embedder, progress)
            }
            _ => self.rebuild(&folder, &listed, embedder, progress),
        }
    }

    /// Loads what another process has published. A table that cannot be read is built again.
    fn catch_up(&mut self, folder: &Folder) -> Result<()> {
        let manifest = folder.manifest()?;
        let known = self.published.as_ref().map(|published| &published.manifest);
        if manifest.as_ref() == known {
            return Ok(());
        }
        self.corpus = Arc::default();
        self.published = None;
        self.checked_stamps.clear();
        if let Some(manifest) = manifest
            && let Err(error) = self.load(folder, manifest)
        {
            note(&format!("rebuilding a damaged index: {error}"));
        }
        Ok(())
    }

    fn load(&mut self, folder: &Folder, manifest: Manifest) -> Result<()> {
        let store = Store::open(&folder.path.join(&manifest.build))?;
        let chunks = store.load(manifest.model.is_some())?;
        self.adopt(Published { manifest, store }, chunks);
        Ok(())
    }

    fn adopt(&mut self, published: Published, chunks: Vec<Chunk>) {
        self.corpus = Arc::new(Corpus::new(chunks));
        self.published = Some(published);
    }

    /// Replaces the rows of the files that changed, in the published table.
    fn update(
        &mut self,
        folder: &Folder,
        published: Published,
        listed: &[Listed],
        embedder: Option<&Embedder>,
        progress: Progress,
    ) -> Result<usize> {
        let changes = self.changes(listed);
        if changes.file_count == 0 {
            return Ok(0);
        }
        let Published { mut manifest, mut store } = published;
        // Announced first, so that other processes load whatever part of the update is made.
        manifest.revision += 1;
        folder.publish(&manifest)?;

        store.remove(&changes.to_remove)?;
        let is_kept = |chunk: &&Chunk| changes.to_remove.binary_search(&chunk.path).is_err();
        let mut chunks: Vec<Chunk> = self.corpus.chunks.iter().filter(is_kept).cloned().collect();
        chunks.extend(self.add(&store, &changes.to_add, embedder, progress)?);

        if manifest.revision.is_multiple_of(UPDATES_PER_PRUNE)
            && let Err(error) = store.prune()
        {
            note(&format!("cannot prune the index: {error:#}"));
        }
        self.consider_ann(&mut store, &mut chunks)?;
        self.adopt(Published { manifest, store }, chunks);
        Ok(changes.file_count)
    }

    fn changes<'a>(&mut self, listed: &'a [Listed]) -> Changes<'a> {
        let mut to_add = Vec::new();
        for file in listed {
            if self.has_changed(file) {
                to_add.push(file);
            }
        }
        let present: HashSet<&str> = listed.iter().map(|file| file.path.as_str()).collect();
        let changed: HashSet<&str> = to_add.iter().map(|file| file.path.as_str()).collect();
        let mut to_remove = Vec::new();
        let mut file_count = to_add.len();
        for file in &self.corpus.files {
            let is_gone = !present.contains(file.path.as_str());
            if is_gone {
                file_count += 1;
            }
            if is_gone || changed.contains(file.path.as_str()) {
                to_remove.push(file.path.clone());
            }
        }
        Changes { to_add, to_remove, file_count }
    }

    fn has_changed(&mut self, file: &Listed) -> bool {
        let first_chunk =
            self.corpus.file(&file.path).map(|indexed| &self.corpus.chunks[indexed.chunks.start]);
        let has_indexed_stamp = first_chunk.is_some_and(|chunk| chunk.stamp == file.stamp);
        if has_indexed_stamp || self.checked_stamps.get(&file.path) == Some(&file.stamp) {
            return false;
        }
        let contents = files::read(&self.root, &file.path);
        let differs = match first_chunk {
            Some(chunk) => contents.is_none_or(|contents| contents.hash != chunk.hash),
            None => {
                contents.is_some_and(|contents| files::indexable_text(&contents.bytes).is_some())
            }
        };
        if !differs {
            self.checked_stamps.insert(file.path.clone(), file.stamp);
        }
        differs
    }

    /// Builds a new table beside the old one, which serves until this is whole.
    fn rebuild(
        &mut self,
        folder: &Folder,
        listed: &[Listed],
        embedder: Option<&Embedder>,
        progress: Progress,
    ) -> Result<usize> {
        let build = tempfile::Builder::new().prefix("build-").tempdir_in(&folder.path)?;
        let width = match embedder {
            Some(embedder) => embedder.width()?,
            None => 0,
        };
        let mut store = Store::create(build.path(), width)?;
        let files: Vec<&Listed> = listed.iter().collect();
        let mut chunks = self.add(&store, &files, embedder, progress)?;
        self.consider_ann(&mut store, &mut chunks)?;

        let build = build.keep();
        let name = build.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let model = embedder.map(|embedder| embedder.tag.clone());
        let manifest = Manifest::new(self.root.clone(), name, model);
        folder.publish(&manifest)?;
        self.adopt(Published { manifest, store }, chunks);
        Ok(self.corpus.files.len())
    }

    /// Writes the files' chunks to the table, and returns them.
    fn add(
        &self,
        store: &Store,
        files: &[&Listed],
        embedder: Option<&Embedder>,
        progress: Progress,
    ) -> Result<Vec<Chunk>> {
        let bar = match progress {
            Progress::Shown => ProgressBar::new(files.len() as u64),
            Progress::Hidden => ProgressBar::hidden(),
        };
        bar.set_style(ProgressStyle::with_template("indexing {bar:30} {pos} of {len} files")?);
        let root = &self.root;
        let chunk_file = |file: &&Listed| {
            let chunks = chunks_of(root, file, embedder)?;
            bar.inc(1);
            Ok(chunks)
        };
        let mut added = Vec::new();
        for files in files.chunks(FILES_PER_COMMIT) {
            let by_file = files.par_iter().map(chunk_file).collect::<Result<Vec<_>>>()?;
            let pieces: Vec<ChunkWithText> = by_file.into_iter().flatten().collect();
            store.add(&pieces)?;
            added.extend(pieces.into_iter().map(|piece| piece.chunk));
        }
        bar.finish_and_clear();
        Ok(added)
    }

    /// Below the threshold, comparing with every vector in memory is both exact and faster.
    fn consider_ann(&self, store: &mut Store, chunks: &mut [Chunk]) -> Result<()> {
        let needs_ann = !store.has_ann
            && chunks.len() >= self.options.ann_from
            && chunks.iter().any(|chunk| !chunk.vector.is_empty());
        if needs_ann {
            store.build_ann(chunks.len())?;
        }
        if store.has_ann {
            for chunk in chunks {
                chunk.vector = Vec::new();
            }
        }
        Ok(())
    }
}

/// Empty if the file cannot be read or is not worth indexing.
fn chunks_of(
    root: &Path,
    file: &Listed,
    embedder: Option<&Embedder>,
) -> Result<Vec<ChunkWithText>> {
    let Some(contents) = files::read(root, &file.path) else { return Ok(Vec::new()) };
    let Some(text) = files::indexable_text(&contents.bytes) else { return Ok(Vec::new()) };
    let mut pieces = chunk::split(&file.path, &text);
    for piece in &mut pieces {
        piece.chunk.stamp = file.stamp;
        piece.chunk.hash = contents.hash;
    }
    if let Some(embedder) = embedder {
        let texts: Vec<String> = pieces.iter().map(text_to_embed).collect();
        let vectors = embedder.embed(&texts)?;
        for (piece, vector) in pieces.iter_mut().zip(vectors) {
            piece.chunk.vector = vector;
        }
    }
    Ok(pieces)
}

fn text_to_embed(ChunkWithText { chunk, text }: &ChunkWithText) -> String {
    let start = &text[..text.floor_char_boundary(MAX_EMBEDDED_BYTES)];
    format!("{} {}\n{start}", chunk.path, chunk.symbol)
}
