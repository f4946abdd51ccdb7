//! The LanceDB table that holds the chunks and their vectors.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use lancedb::arrow::arrow_array::cast::AsArray;
use lancedb::arrow::arrow_array::types::{Float32Type, UInt64Type};
use lancedb::arrow::arrow_array::{
    ArrayRef, BinaryArray, FixedSizeListArray, Float32Array, RecordBatch, StringArray, UInt64Array,
};
use lancedb::arrow::arrow_schema::{DataType, Field};
use lancedb::index::Index;
use lancedb::index::vector::IvfFlatIndexBuilder;
use lancedb::query::{ExecutableQuery, QueryBase, Select};
use lancedb::table::{Duration, OptimizeAction};
use lancedb::{DistanceType, Table};
use tokio::runtime::Runtime;

use crate::chunk::{Chunk, Definition, Role};

const TABLE: &str = "chunks";
const NEIGHBOURS: usize = 200;
const PROBES: usize = 16;

/// LanceDB is asynchronous, and nothing else here needs to be.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // Its futures nest deeply where they are not optimised.
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(16 << 20)
        .build()
        .expect("a runtime")
});

fn wait<T: Send + 'static>(
    work: impl Future<Output = lancedb::Result<T>> + Send + 'static,
) -> Result<T> {
    Ok(futures::executor::block_on(RUNTIME.spawn(work))??)
}

#[derive(Clone)]
pub struct Store {
    table: Table,
    pub has_ann: bool,
}

impl Store {
    /// `width` is that of the vectors, or 0 for none.
    pub fn create(folder: &Path, width: usize) -> Result<Self> {
        let (uri, schema) = (folder.to_string_lossy().into_owned(), batch(&[], width)?.schema());
        let table = wait(async move {
            lancedb::connect(&uri)
                .execute()
                .await?
                .create_empty_table(TABLE, schema)
                .execute()
                .await
        })?;
        Ok(Self { table, has_ann: false })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let uri = folder.to_string_lossy().into_owned();
        wait(async move {
            let table = lancedb::connect(&uri).execute().await?.open_table(TABLE).execute().await?;
            Ok(Self { has_ann: !table.list_indices().await?.is_empty(), table })
        })
    }

    /// Every chunk, without its text. Vectors behind an ANN index stay on disk.
    pub fn load(&self, has_vectors: bool) -> Result<Vec<Chunk>> {
        let mut columns =
            vec!["path", "stamp", "hash", "start_line", "end_line", "symbol", "defines", "terms"];
        columns.extend((has_vectors && !self.has_ann).then_some("vector"));
        let query = self.table.query().select(Select::columns(&columns));
        let batches: Vec<RecordBatch> =
            wait(async move { query.execute().await?.try_collect().await })?;
        Ok(batches
            .iter()
            .map(chunks)
            .collect::<Option<Vec<_>>>()
            .context("the table lacks a column")?
            .concat())
    }

    /// One commit, so a file's chunks must all be in the same call.
    pub fn add(&self, chunks: &[(Chunk, String)]) -> Result<()> {
        let Some((first, _)) = chunks.first() else { return Ok(()) };
        wait(self.table.add(batch(chunks, first.vector.len())?).execute()).map(drop)
    }

    pub fn remove(&self, paths: &[&str]) -> Result<()> {
        for paths in paths.chunks(500) {
            let quoted: Vec<String> =
                paths.iter().map(|path| format!("'{}'", path.replace('\'', "''"))).collect();
            let (table, condition) =
                (self.table.clone(), format!("path IN ({})", quoted.join(", ")));
            wait(async move { table.delete(condition.as_str()).await })?;
        }
        Ok(())
    }

    pub fn build_ann(&mut self, rows: usize) -> Result<()> {
        let index = IvfFlatIndexBuilder::default()
            .distance_type(DistanceType::Dot)
            .num_partitions((rows / 2000).max(2) as u32)
            .sample_rate(32)
            .max_iterations(8);
        wait(self.table.create_index(&["vector"], Index::IvfFlat(index)).execute())?;
        self.has_ann = true;
        Ok(())
    }

    /// The path, first line and similarity of the chunks nearest to a vector.
    pub fn nearest(&self, vector: Vec<f32>) -> Result<Vec<(String, usize, f32)>> {
        let query = self
            .table
            .vector_search(vector)?
            .distance_type(DistanceType::Dot)
            .nprobes(PROBES)?
            .limit(NEIGHBOURS);
        let query = query.select(Select::columns(&["path", "start_line", "_distance"]));
        let batches: Vec<RecordBatch> =
            wait(async move { query.execute().await?.try_collect().await })?;
        let rows = |batch: &RecordBatch| {
            let (paths, starts) = (
                batch.column_by_name("path")?.as_string::<i32>(),
                batch.column_by_name("start_line")?.as_primitive::<UInt64Type>(),
            );
            let distances = batch.column_by_name("_distance")?.as_primitive::<Float32Type>();
            Some(
                (0..batch.num_rows())
                    .map(|row| {
                        (
                            paths.value(row).to_owned(),
                            starts.value(row) as usize - 1,
                            1.0 - distances.value(row),
                        )
                    })
                    .collect::<Vec<_>>(),
            )
        };
        Ok(batches.iter().filter_map(rows).flatten().collect())
    }

    /// Merges small files and removes all old versions. No other process may be writing.
    pub fn prune(&self) -> Result<()> {
        let table = self.table.clone();
        wait(async move {
            table
                .optimize(OptimizeAction::Compact {
                    options: Default::default(),
                    remap_options: None,
                })
                .await?;
            table.optimize(OptimizeAction::Index(Default::default())).await?;
            table
                .optimize(OptimizeAction::Prune {
                    older_than: Some(Duration::zero()),
                    delete_unverified: Some(true),
                    error_if_tagged_old_versions: None,
                })
                .await
        })
        .map(drop)
    }
}

fn batch(chunks: &[(Chunk, String)], width: usize) -> Result<RecordBatch> {
    let text = |value: fn(&(Chunk, String)) -> String| {
        Arc::new(StringArray::from_iter_values(chunks.iter().map(value))) as ArrayRef
    };
    let number = |value: fn(&Chunk) -> u64| {
        Arc::new(UInt64Array::from_iter_values(chunks.iter().map(|(chunk, _)| value(chunk))))
            as ArrayRef
    };
    let terms = |(chunk, _): &(Chunk, String)| {
        chunk
            .terms
            .iter()
            .flat_map(|(term, count)| term.to_le_bytes().into_iter().chain(count.to_le_bytes()))
            .collect::<Vec<u8>>()
    };
    let mut columns = vec![
        ("path", text(|(chunk, _)| chunk.path.clone())),
        ("stamp", number(|chunk| chunk.stamp)),
        ("hash", number(|chunk| chunk.hash)),
        ("start_line", number(|chunk| chunk.lines.start as u64 + 1)),
        ("end_line", number(|chunk| chunk.lines.end as u64)),
        ("symbol", text(|(chunk, _)| chunk.symbol.clone())),
        (
            "defines",
            text(|(chunk, _)| {
                chunk
                    .defines
                    .iter()
                    .map(|one| format!("{}{} ", one.role as u8 as char, one.name))
                    .collect()
            }),
        ),
        ("terms", Arc::new(BinaryArray::from_iter_values(chunks.iter().map(terms)))),
        ("text", text(|(_, text)| text.clone())),
    ];
    if width > 0 {
        let parts = Float32Array::from_iter_values(
            chunks.iter().flat_map(|(chunk, _)| chunk.vector.iter().copied()),
        );
        let part = Arc::new(Field::new_list_field(DataType::Float32, true));
        columns.push((
            "vector",
            Arc::new(FixedSizeListArray::try_new(part, width as i32, Arc::new(parts), None)?),
        ));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}

fn chunks(batch: &RecordBatch) -> Option<Vec<Chunk>> {
    let text = |name: &str| batch.column_by_name(name)?.as_string_opt::<i32>();
    let number =
        |name: &str| Some(batch.column_by_name(name)?.as_primitive_opt::<UInt64Type>()?.values());
    let (paths, symbols, defines, terms) = (
        text("path")?,
        text("symbol")?,
        text("defines")?,
        batch.column_by_name("terms")?.as_binary_opt::<i32>()?,
    );
    let (stamps, hashes, starts, ends) =
        (number("stamp")?, number("hash")?, number("start_line")?, number("end_line")?);
    let vectors =
        batch.column_by_name("vector").and_then(|vectors| vectors.as_fixed_size_list_opt());
    let definition = |word: &str| {
        let role = [Role::Type, Role::Function, Role::Method, Role::Value]
            .into_iter()
            .find(|role| word.starts_with(*role as u8 as char))?;
        Some(Definition { name: word[1..].to_owned(), role })
    };
    let chunk = |row: usize| Chunk {
        path: paths.value(row).to_owned(),
        stamp: stamps[row],
        hash: hashes[row],
        lines: starts[row] as usize - 1..ends[row] as usize,
        symbol: symbols.value(row).to_owned(),
        defines: defines.value(row).split(' ').filter_map(definition).collect(),
        terms: terms
            .value(row)
            .as_chunks()
            .0
            .iter()
            .map(|&[a, b, c, d, e, f]| {
                (u32::from_le_bytes([a, b, c, d]), u16::from_le_bytes([e, f]))
            })
            .collect(),
        vector: vectors.map_or(Vec::new(), |vectors| {
            vectors.value(row).as_primitive::<Float32Type>().values().to_vec()
        }),
    };
    Some((0..batch.num_rows()).map(chunk).collect())
}
