//! Asks the table's indexes for chunks.

use std::collections::HashMap;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use lance::index::{DatasetIndexExt, DatasetIndexInternalExt};
use lance_index::metrics::NoOpMetricsCollector;
use lance_index::scalar::inverted::InvertedIndex;
use lancedb::DistanceType;
use lancedb::arrow::arrow_array::RecordBatch;
use lancedb::index::scalar::FullTextSearchQuery;
use lancedb::query::{ExecutableQuery, QueryBase, Select};

use super::rows::{self, TERMS_COLUMN};
use super::runtime::wait;
use super::table::{Store, TEXT_INDEX};
use crate::chunk::Chunk;
use crate::terms::Term;

const PROBES: usize = 8;

/// What the full-text index knows, which leaves out the newest rows.
#[derive(Default)]
pub struct TermStatistics {
    pub chunks: usize,
    /// Of all chunks together, in terms.
    pub length: u64,
    /// How many chunks hold each term that was asked about.
    pub holders: HashMap<Term, usize>,
}

impl Store {
    pub fn statistics(&self, terms: &[Term]) -> Result<TermStatistics> {
        let table = self.table.clone();
        let terms = terms.to_vec();
        wait(async move {
            let mut statistics = TermStatistics::default();
            let Some(dataset) = table.dataset() else { return Ok(statistics) };
            let dataset = dataset.get().await?;
            let words = Vec::from_iter(terms.iter().copied().map(rows::word));
            for part in dataset.load_indices_by_name(TEXT_INDEX).await? {
                let index = dataset
                    .open_scalar_index(TERMS_COLUMN, &part.uuid, &NoOpMetricsCollector)
                    .await?;
                let Some(index) = index.as_any().downcast_ref::<InvertedIndex>() else { continue };
                let (length, chunks, holders) = index.bm25_stats_for_terms(&words, None).await?;
                statistics.length += length;
                statistics.chunks += chunks;
                for (term, holders) in terms.iter().zip(holders) {
                    *statistics.holders.entry(*term).or_default() += holders;
                }
            }
            Ok(statistics)
        })
    }

    /// The best by BM25. `condition` is in SQL.
    pub fn with_terms(
        &self,
        terms: &[Term],
        condition: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Chunk>> {
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let words = Vec::from_iter(terms.iter().copied().map(rows::word)).join(" ");
        let search = FullTextSearchQuery::new(words).with_column(TERMS_COLUMN.into())?;
        self.chunks(self.table.query().full_text_search(search).limit(limit), condition)
    }

    pub fn nearest(
        &self,
        vector: &[f32],
        condition: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Chunk>> {
        let query = self.table.vector_search(vector)?.distance_type(DistanceType::Dot).limit(limit);
        // Under a condition, the first partitions may have too few rows that pass.
        let most_probes = if condition.is_some() { None } else { Some(PROBES) };
        self.chunks(query.minimum_nprobes(PROBES)?.maximum_nprobes(most_probes)?, condition)
    }

    /// Every chunk, without its vector.
    pub fn all(&self) -> Result<Vec<Chunk>> {
        read(self.table.query().select(Select::columns(&rows::columns(0))))
    }

    fn chunks<Q>(&self, mut query: Q, condition: Option<&str>) -> Result<Vec<Chunk>>
    where
        Q: QueryBase + ExecutableQuery + Send + Sync + 'static,
    {
        if let Some(condition) = condition {
            query = query.only_if(condition);
        }
        read(query.select(Select::columns(&rows::columns(self.width))))
    }
}

fn read(query: impl ExecutableQuery + Send + Sync + 'static) -> Result<Vec<Chunk>> {
    let batches: Vec<RecordBatch> =
        wait(async move { query.execute().await?.try_collect().await })?;
    let mut chunks = Vec::new();
    for batch in &batches {
        chunks.extend(rows::chunks(batch).context("the table lacks a column")?);
    }
    Ok(chunks)
}
