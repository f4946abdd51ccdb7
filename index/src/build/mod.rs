//! One model's table and catalogue, and how they are brought up to the disk.
//!
//! A file's entry is blanked before its rows change, and filled in after. So an update that is killed
//! loses at most one batch, which the next does again.

mod catalogue;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use crate::chunk::{self, Chunk, ChunkWithText};
use crate::embed::Embedder;
use crate::files::{self, Listed, Omission};
use crate::guard::Guard;
use crate::manifest::create_private;
use crate::note::note;
use crate::options::Options;
use crate::store::Store;
pub use catalogue::Catalogue;
use catalogue::Entry;

const FILES_PER_BATCH: usize = 400;
/// LanceDB's indexes take in the newest rows after so many updates, or so many chunks.
const UPDATES_PER_UPKEEP: usize = 16;
const CHUNKS_PER_UPKEEP: usize = 500;
/// Only so much of a chunk's text goes into its vector.
const MAX_EMBEDDED_BYTES: usize = 2000;

#[derive(Clone)]
pub struct Build {
    folder: PathBuf,
    pub store: Store,
    pub catalogue: Arc<Catalogue>,
}

/// What an update works with.
pub struct Source<'a> {
    pub root: &'a Path,
    pub files: &'a [Listed],
    pub options: &'a Options,
    /// Of the build's own model.
    pub embedder: Option<&'a Embedder>,
}

/// How the disk may differ from a build.
pub struct Changes<'a> {
    to_read: Vec<&'a Listed>,
    gone: Vec<String>,
    /// Files that lack their vectors are to get them.
    adds_vectors: bool,
}

/// A file as it has just been read.
struct Reading<'a> {
    path: &'a str,
    entry: Entry,
    /// `None` if its rows stay as they are.
    pieces: Option<Vec<ChunkWithText>>,
}

impl Build {
    pub fn open(folder: &Path) -> Result<Self> {
        let catalogue = Catalogue::load(folder)?.into();
        Ok(Self { folder: folder.to_owned(), store: Store::open(folder)?, catalogue })
    }

    /// An empty one, in place of whatever is there. `width` is that of the vectors, or 0 for none.
    pub fn create(folder: &Path, width: usize) -> Result<Self> {
        drop(std::fs::remove_dir_all(folder));
        create_private(folder)?;
        let build = Self {
            folder: folder.to_owned(),
            store: Store::create(folder, width)?,
            catalogue: Arc::default(),
        };
        build.catalogue.save(folder)?;
        Ok(build)
    }

    /// `None` if there is nothing to do.
    pub fn changes<'a>(&self, source: &Source<'a>) -> Option<Changes<'a>> {
        let known = &self.catalogue.files;
        let lacks_vectors = known.values().any(|entry| entry.lacks_vectors);
        let adds_vectors =
            lacks_vectors && source.embedder.is_some_and(|embedder| embedder.width().is_ok());
        let is_current = |file: &Listed| {
            known.get(&file.path).is_some_and(|entry| {
                entry.stamp == file.stamp && !(adds_vectors && entry.lacks_vectors)
            })
        };
        let to_read = Vec::from_iter(source.files.iter().filter(|file| !is_current(file)));
        let present = HashSet::<&String>::from_iter(source.files.iter().map(|file| &file.path));
        let gone = Vec::from_iter(known.keys().filter(|path| !present.contains(path)).cloned());
        let is_finished = self.catalogue.chunks_when_indexed.is_some() && !self.is_upkeep_due();
        let has_work = !to_read.is_empty() || !gone.is_empty() || !is_finished;
        has_work.then_some(Changes { to_read, gone, adds_vectors })
    }

    /// Returns the number of files whose chunks have changed.
    pub fn update(&mut self, source: &Source, changes: Changes) -> Result<usize> {
        let mut changed = self.remove(&changes.gone)?;
        let bar = if source.options.is_asked_for {
            ProgressBar::new(changes.to_read.len() as u64)
        } else {
            ProgressBar::hidden()
        };
        bar.set_style(ProgressStyle::with_template("indexing {bar:30} {pos} of {len} files")?);
        let mut embedder = source.embedder;
        for files in changes.to_read.chunks(FILES_PER_BATCH) {
            let readings =
                files.par_iter().map(|file| self.read(source.root, file, changes.adds_vectors));
            let mut readings: Vec<Reading> = readings.collect();
            if let Some(Err(error)) =
                embedder.map(|embedder| self.embed(&mut readings, embedder, source))
            {
                note(&format!(
                    "some files get their vectors later, and are found by their text: {error:#}"
                ));
                embedder = None;
            }
            changed += self.replace(readings)?;
            bar.inc(files.len() as u64);
        }
        Arc::make_mut(&mut self.catalogue).updates += usize::from(changed > 0);
        self.keep_up_indexes(source.options.ann_from)?;
        self.catalogue.save(&self.folder)?;
        bar.finish_and_clear();
        Ok(changed)
    }

    fn read<'a>(&self, root: &Path, file: &'a Listed, adds_vectors: bool) -> Reading<'a> {
        let Listed { path, stamp } = file;
        let contents = files::read(root, path);
        let hash = contents.as_ref().map(|contents| contents.hash);
        let is_same =
            |known: &&Entry| Some(known.hash) == hash && !(adds_vectors && known.lacks_vectors);
        if let Some(known) = self.catalogue.files.get(path).filter(is_same) {
            return Reading { path, entry: Entry { stamp: *stamp, ..known.clone() }, pieces: None };
        }
        let text = contents
            .ok_or(Omission::Unreadable)
            .and_then(|contents| files::indexable_text(path, &contents.bytes));
        let mut pieces = text.as_ref().map(|text| chunk::split(path, text)).unwrap_or_default();
        let entry = Entry {
            stamp: *stamp,
            hash: hash.unwrap_or_default(),
            chunks: pieces.len(),
            length: pieces.iter().map(|piece| piece.chunk.length()).sum(),
            lacks_vectors: self.store.width > 0 && !pieces.is_empty(),
            omission: text.err(),
        };
        for piece in &mut pieces {
            piece.chunk.hash = entry.hash;
        }
        Reading { path, entry, pieces: Some(pieces) }
    }

    fn embed(&self, readings: &mut [Reading], embedder: &Embedder, source: &Source) -> Result<()> {
        let pieces = readings.iter().flat_map(|reading| reading.pieces.iter().flatten());
        let guard = embedder.is_remote().then(|| Guard::new(source.root, source.options.secrets));
        let texts = Vec::from_iter(pieces.map(|piece| text_to_embed(piece, guard.as_ref())));
        let mut vectors = embedder.embed_as_wide_as(&texts, self.store.width)?.into_iter();
        for Reading { entry, pieces, .. } in readings {
            let Some(pieces) = pieces else { continue };
            for (piece, vector) in pieces.iter_mut().zip(&mut vectors) {
                piece.chunk.vector = vector;
            }
            entry.lacks_vectors = false;
        }
        Ok(())
    }

    /// Returns the number of files whose chunks have changed.
    fn replace(&mut self, readings: Vec<Reading>) -> Result<usize> {
        let has_rows =
            |path: &str| self.catalogue.files.get(path).is_some_and(|known| known.chunks > 0);
        let is_changed = |reading: &&Reading| {
            reading
                .pieces
                .as_ref()
                .is_some_and(|pieces| !pieces.is_empty() || has_rows(reading.path))
        };
        let changed =
            Vec::from_iter(readings.iter().filter(is_changed).map(|reading| reading.path));
        self.clear(&changed)?;

        let catalogue = Arc::make_mut(&mut self.catalogue);
        let mut chunks: Vec<Chunk> = Vec::new();
        for Reading { path, entry, pieces } in readings {
            chunks.extend(pieces.into_iter().flatten().map(|piece| piece.chunk));
            catalogue.files.insert(path.to_owned(), entry);
        }
        catalogue.new_chunks += chunks.len();
        self.store.add(&chunks)?;
        catalogue.save(&self.folder)?;
        Ok(changed.len())
    }

    /// Returns how many of them had chunks.
    fn remove(&mut self, paths: &[String]) -> Result<usize> {
        let indexed = paths.iter().filter(|path| self.catalogue.files[*path].chunks > 0);
        let indexed = Vec::from_iter(indexed.map(String::as_str));
        self.clear(&indexed)?;
        for path in paths {
            Arc::make_mut(&mut self.catalogue).files.remove(path);
        }
        Ok(indexed.len())
    }

    /// Blanks those files' entries, and then removes their rows.
    fn clear(&mut self, paths: &[&str]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let catalogue = Arc::make_mut(&mut self.catalogue);
        let mut known = Vec::new();
        for &path in paths {
            // It counts as having rows, in case some are added before the update is killed.
            let blank = Entry { chunks: 1, ..Entry::default() };
            known.extend(catalogue.files.insert(path.to_owned(), blank).map(|_| path));
        }
        catalogue.save(&self.folder)?;
        self.store.remove(&known)
    }

    fn is_upkeep_due(&self) -> bool {
        self.catalogue.updates >= UPDATES_PER_UPKEEP
            || self.catalogue.new_chunks >= CHUNKS_PER_UPKEEP
    }

    /// The indexes are made anew whenever the table has doubled, so that their partitions stay small.
    fn keep_up_indexes(&mut self, ann_from: usize) -> Result<()> {
        let chunks = self.catalogue.chunks();
        let has_outgrown = |earlier: usize| {
            let now_needs_ann = earlier < ann_from && chunks >= ann_from;
            chunks > 2 * earlier || now_needs_ann
        };
        if self.catalogue.chunks_when_indexed.is_none_or(has_outgrown) {
            self.store.build_text_index()?;
            if self.store.width > 0 && chunks >= ann_from {
                self.store.build_ann(chunks)?;
            }
            Arc::make_mut(&mut self.catalogue).chunks_when_indexed = Some(chunks);
        } else if self.is_upkeep_due() {
            self.store.optimize()?;
        } else {
            return Ok(());
        }
        let catalogue = Arc::make_mut(&mut self.catalogue);
        catalogue.updates = 0;
        catalogue.new_chunks = 0;
        self.store.remove_old_versions()
    }
}

fn text_to_embed(ChunkWithText { chunk, text }: &ChunkWithText, guard: Option<&Guard>) -> String {
    let mut whole = format!("{} {}\n{text}", chunk.path, chunk.symbol);
    if let Some(guard) = guard {
        whole = guard.clean(&whole);
    }
    whole.truncate(whole.floor_char_boundary(MAX_EMBEDDED_BYTES));
    whole
}
