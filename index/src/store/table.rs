//! Opens and changes the table.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use lancedb::index::Index;
use lancedb::index::scalar::FtsIndexBuilder;
use lancedb::index::vector::IvfFlatIndexBuilder;
use lancedb::table::{Duration, OptimizeAction};
use lancedb::{Connection, DistanceType, Session, Table};

use super::rows::{self, TERMS_COLUMN, VECTOR_COLUMN};
use super::runtime::wait;
use crate::chunk::Chunk;

const TABLE: &str = "chunks";
pub(super) const TEXT_INDEX: &str = "text";
const PATHS_PER_DELETE: usize = 500;
/// A process that runs all day keeps so much of its indexes, and of what it knows of their files.
const INDEX_CACHE_BYTES: usize = 64 << 20;
const METADATA_CACHE_BYTES: usize = 16 << 20;

/// How the ANN index is built. A search reads a few partitions, however many there are.
const ROWS_PER_PARTITION: usize = 500;
const MIN_PARTITIONS: usize = 2;
const SAMPLES_PER_PARTITION: u32 = 32;
const TRAINING_ROUNDS: u32 = 8;

/// A clone follows the original's changes.
#[derive(Clone)]
pub struct Store {
    pub(super) table: Table,
    /// That of the vectors, or 0 for none.
    pub width: usize,
}

/// As a string in SQL.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

async fn connect(uri: String) -> lancedb::Result<Connection> {
    let session = Session::new(INDEX_CACHE_BYTES, METADATA_CACHE_BYTES, Arc::default());
    lancedb::connect(&uri).session(session.into()).execute().await
}

impl Store {
    pub fn create(folder: &Path, width: usize) -> Result<Self> {
        let uri = folder.to_string_lossy().into_owned();
        let schema = rows::batch(&[], width)?.schema();
        let table = wait(async move {
            connect(uri).await?.create_empty_table(TABLE, schema).execute().await
        })?;
        Ok(Self { table, width })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let uri = folder.to_string_lossy().into_owned();
        wait(async move {
            let table = connect(uri).await?.open_table(TABLE).execute().await?;
            let width = rows::width(&*table.schema().await?);
            Ok(Self { table, width })
        })
    }

    pub fn add(&self, chunks: &[Chunk]) -> Result<()> {
        if !chunks.is_empty() {
            wait(self.table.add(rows::batch(chunks, self.width)?).execute())?;
        }
        Ok(())
    }

    pub fn remove(&self, paths: &[&str]) -> Result<()> {
        for paths in paths.chunks(PATHS_PER_DELETE) {
            let condition = format!(
                "path IN ({})",
                Vec::from_iter(paths.iter().copied().map(quoted)).join(", ")
            );
            let table = self.table.clone();
            wait(async move { table.delete(condition.as_str()).await })?;
        }
        Ok(())
    }

    /// The terms are split and stemmed already.
    pub fn build_text_index(&self) -> Result<()> {
        let as_they_are = FtsIndexBuilder::default()
            .base_tokenizer("whitespace".into())
            .lower_case(false)
            .stem(false)
            .remove_stop_words(false)
            .ascii_folding(false)
            .with_position(false);
        wait(
            self.table
                .create_index(&[TERMS_COLUMN], Index::FTS(as_they_are))
                .name(TEXT_INDEX.into())
                .execute(),
        )
    }

    pub fn build_ann(&self, row_count: usize) -> Result<()> {
        let partitions = (row_count / ROWS_PER_PARTITION).max(MIN_PARTITIONS);
        let index = IvfFlatIndexBuilder::default()
            .distance_type(DistanceType::Dot)
            .num_partitions(partitions as u32)
            .sample_rate(SAMPLES_PER_PARTITION)
            .max_iterations(TRAINING_ROUNDS);
        wait(self.table.create_index(&[VECTOR_COLUMN], Index::IvfFlat(index)).execute())
    }

    /// Merges small files, and adds the newest rows to the indexes. Until then, a search reads those one by one.
    pub fn optimize(&self) -> Result<()> {
        self.run(OptimizeAction::Compact { options: Default::default(), remap_options: None })?;
        self.run(OptimizeAction::Index(Default::default()))
    }

    /// No other process may be writing.
    pub fn remove_old_versions(&self) -> Result<()> {
        self.run(OptimizeAction::Prune {
            older_than: Some(Duration::zero()),
            delete_unverified: Some(true),
            error_if_tagged_old_versions: None,
        })
    }

    fn run(&self, action: OptimizeAction) -> Result<()> {
        let table = self.table.clone();
        wait(async move { table.optimize(action).await }).map(drop)
    }
}
