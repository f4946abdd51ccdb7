//! The LanceDB table that holds the chunks and their vectors.

mod rows;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use lancedb::arrow::arrow_array::RecordBatch;
use lancedb::index::Index;
use lancedb::index::vector::IvfFlatIndexBuilder;
use lancedb::query::{ExecutableQuery, QueryBase, Select};
use lancedb::table::{Duration, OptimizeAction};
use lancedb::{DistanceType, Table};
use tokio::runtime::Runtime;

use crate::chunk::{Chunk, ChunkWithText};
use rows::{CHUNK_COLUMNS, NEIGHBOUR_COLUMNS, Neighbour, VECTOR_COLUMN};

const TABLE: &str = "chunks";
const PATHS_PER_DELETE: usize = 500;
/// LanceDB's futures nest deeply where they are not optimised.
const STACK_BYTES: usize = 16 << 20;

/// How the ANN index is built.
const ROWS_PER_PARTITION: usize = 2000;
const MIN_PARTITIONS: usize = 2;
const SAMPLES_PER_PARTITION: u32 = 32;
const TRAINING_ROUNDS: u32 = 8;
/// How it is searched.
const NEIGHBOURS: usize = 200;
const PROBES: usize = 16;

/// LanceDB is asynchronous, and nothing else here needs to be.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()
        .expect("a runtime")
});

fn wait<T: Send + 'static>(
    work: impl Future<Output = lancedb::Result<T>> + Send + 'static,
) -> Result<T> {
    let outcome = futures::executor::block_on(RUNTIME.spawn(work))?;
    Ok(outcome?)
}

#[derive(Clone)]
pub struct Store {
    table: Table,
    pub has_ann: bool,
}

impl Store {
    /// `width` is that of the vectors, or 0 for none.
    pub fn create(folder: &Path, width: usize) -> Result<Self> {
        let uri = folder.to_string_lossy().into_owned();
        let schema = rows::batch(&[], width)?.schema();
        let table = wait(async move {
            let database = lancedb::connect(&uri).execute().await?;
            database.create_empty_table(TABLE, schema).execute().await
        })?;
        Ok(Self { table, has_ann: false })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let uri = folder.to_string_lossy().into_owned();
        wait(async move {
            let database = lancedb::connect(&uri).execute().await?;
            let table = database.open_table(TABLE).execute().await?;
            let has_ann = !table.list_indices().await?.is_empty();
            Ok(Self { table, has_ann })
        })
    }

    /// Every chunk, without its text. Vectors behind an ANN index stay on disk.
    pub fn load(&self, has_vectors: bool) -> Result<Vec<Chunk>> {
        let mut columns = CHUNK_COLUMNS.to_vec();
        if has_vectors && !self.has_ann {
            columns.push(VECTOR_COLUMN);
        }
        let query = self.table.query().select(Select::columns(&columns));
        let batches: Vec<RecordBatch> =
            wait(async move { query.execute().await?.try_collect().await })?;
        let mut chunks = Vec::new();
        for batch in &batches {
            chunks.extend(rows::chunks(batch).context("the table lacks a column")?);
        }
        Ok(chunks)
    }

    /// One commit, so a file's chunks must all be in the same call.
    pub fn add(&self, chunks: &[ChunkWithText]) -> Result<()> {
        let Some(first) = chunks.first() else { return Ok(()) };
        let batch = rows::batch(chunks, first.chunk.vector.len())?;
        wait(self.table.add(batch).execute())?;
        Ok(())
    }

    pub fn remove(&self, paths: &[String]) -> Result<()> {
        for paths in paths.chunks(PATHS_PER_DELETE) {
            let quoted: Vec<String> =
                paths.iter().map(|path| format!("'{}'", path.replace('\'', "''"))).collect();
            let condition = format!("path IN ({})", quoted.join(", "));
            let table = self.table.clone();
            wait(async move { table.delete(condition.as_str()).await })?;
        }
        Ok(())
    }

    pub fn build_ann(&mut self, row_count: usize) -> Result<()> {
        let partitions = (row_count / ROWS_PER_PARTITION).max(MIN_PARTITIONS);
        let index = IvfFlatIndexBuilder::default()
            .distance_type(DistanceType::Dot)
            .num_partitions(partitions as u32)
            .sample_rate(SAMPLES_PER_PARTITION)
            .max_iterations(TRAINING_ROUNDS);
        wait(self.table.create_index(&[VECTOR_COLUMN], Index::IvfFlat(index)).execute())?;
        self.has_ann = true;
        Ok(())
    }

    pub fn nearest(&self, vector: Vec<f32>) -> Result<Vec<Neighbour>> {
        let query = self
            .table
            .vector_search(vector)?
            .distance_type(DistanceType::Dot)
            .nprobes(PROBES)?
            .limit(NEIGHBOURS)
            .select(Select::columns(&NEIGHBOUR_COLUMNS));
        let batches: Vec<RecordBatch> =
            wait(async move { query.execute().await?.try_collect().await })?;
        Ok(batches.iter().filter_map(rows::neighbours).flatten().collect())
    }

    /// Merges small files and removes all old versions. No other process may be writing.
    pub fn prune(&self) -> Result<()> {
        let table = self.table.clone();
        wait(async move {
            let merge_files =
                OptimizeAction::Compact { options: Default::default(), remap_options: None };
            let update_ann = OptimizeAction::Index(Default::default());
            let remove_old_versions = OptimizeAction::Prune {
                older_than: Some(Duration::zero()),
                delete_unverified: Some(true),
                error_if_tagged_old_versions: None,
            };
            table.optimize(merge_files).await?;
            table.optimize(update_ann).await?;
            table.optimize(remove_old_versions).await?;
            Ok(())
        })
    }
}
