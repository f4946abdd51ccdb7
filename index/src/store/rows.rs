//! Chunks as the table's rows, and back.

use std::sync::Arc;

use anyhow::Result;
use lancedb::arrow::arrow_array::cast::AsArray;
use lancedb::arrow::arrow_array::types::{Float32Type, UInt64Type};
use lancedb::arrow::arrow_array::{
    ArrayRef, BinaryArray, FixedSizeListArray, Float32Array, RecordBatch, StringArray, UInt64Array,
};
use lancedb::arrow::arrow_schema::{DataType, Field};

use crate::chunk::{Chunk, ChunkWithText, Definition, Role, TermCount};
use crate::terms::Term;

/// The columns that `chunks` needs. It also reads `VECTOR_COLUMN`, if that is there.
pub const CHUNK_COLUMNS: [&str; 8] =
    ["path", "stamp", "hash", "start_line", "end_line", "symbol", "defines", "terms"];
pub const VECTOR_COLUMN: &str = "vector";
/// The columns that `neighbours` needs.
pub const NEIGHBOUR_COLUMNS: [&str; 3] = ["path", "start_line", "_distance"];

/// A chunk that is near to a vector.
pub struct Neighbour {
    pub path: String,
    /// Counted from 0.
    pub first_line: usize,
    pub similarity: f32,
}

/// `width` is that of the vectors, or 0 for none. The table counts lines from 1.
pub fn batch(rows: &[ChunkWithText], width: usize) -> Result<RecordBatch> {
    let chunks = || rows.iter().map(|row| &row.chunk);
    let mut columns = vec![
        ("path", strings(chunks().map(|chunk| &chunk.path))),
        ("stamp", numbers(chunks().map(|chunk| chunk.stamp))),
        ("hash", numbers(chunks().map(|chunk| chunk.hash))),
        ("start_line", numbers(chunks().map(|chunk| chunk.lines.start as u64 + 1))),
        ("end_line", numbers(chunks().map(|chunk| chunk.lines.end as u64))),
        ("symbol", strings(chunks().map(|chunk| &chunk.symbol))),
        ("defines", strings(chunks().map(|chunk| encode_definitions(&chunk.defines)))),
        ("terms", binaries(chunks().map(|chunk| encode_terms(&chunk.terms)))),
        ("text", strings(rows.iter().map(|row| &row.text))),
    ];
    if width > 0 {
        let parts = chunks().flat_map(|chunk| chunk.vector.iter().copied());
        columns.push((VECTOR_COLUMN, vectors(parts, width)?));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}

fn strings(values: impl Iterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

fn numbers(values: impl Iterator<Item = u64>) -> ArrayRef {
    Arc::new(UInt64Array::from_iter_values(values))
}

fn binaries(values: impl Iterator<Item = Vec<u8>>) -> ArrayRef {
    Arc::new(BinaryArray::from_iter_values(values))
}

fn vectors(parts: impl Iterator<Item = f32>, width: usize) -> Result<ArrayRef> {
    let parts = Arc::new(Float32Array::from_iter_values(parts));
    let field = Arc::new(Field::new_list_field(DataType::Float32, true));
    Ok(Arc::new(FixedSizeListArray::try_new(field, width as i32, parts, None)?))
}

/// `None` if a column is missing.
pub fn chunks(batch: &RecordBatch) -> Option<Vec<Chunk>> {
    let strings = |name: &str| batch.column_by_name(name)?.as_string_opt::<i32>();
    let numbers =
        |name: &str| Some(batch.column_by_name(name)?.as_primitive_opt::<UInt64Type>()?.values());
    let paths = strings("path")?;
    let stamps = numbers("stamp")?;
    let hashes = numbers("hash")?;
    let start_lines = numbers("start_line")?;
    let end_lines = numbers("end_line")?;
    let symbols = strings("symbol")?;
    let defines = strings("defines")?;
    let terms = batch.column_by_name("terms")?.as_binary_opt::<i32>()?;
    let vectors =
        batch.column_by_name(VECTOR_COLUMN).and_then(|column| column.as_fixed_size_list_opt());

    let chunk = |row: usize| Chunk {
        path: paths.value(row).to_owned(),
        stamp: stamps[row],
        hash: hashes[row],
        lines: (start_lines[row] as usize - 1)..(end_lines[row] as usize),
        symbol: symbols.value(row).to_owned(),
        defines: decode_definitions(defines.value(row)),
        terms: decode_terms(terms.value(row)),
        vector: match vectors {
            Some(vectors) => vectors.value(row).as_primitive::<Float32Type>().values().to_vec(),
            None => Vec::new(),
        },
    };
    Some((0..batch.num_rows()).map(chunk).collect())
}

/// `None` if a column is missing.
pub fn neighbours(batch: &RecordBatch) -> Option<Vec<Neighbour>> {
    let paths = batch.column_by_name("path")?.as_string::<i32>();
    let start_lines = batch.column_by_name("start_line")?.as_primitive::<UInt64Type>();
    let distances = batch.column_by_name("_distance")?.as_primitive::<Float32Type>();
    let neighbour = |row: usize| Neighbour {
        path: paths.value(row).to_owned(),
        first_line: start_lines.value(row) as usize - 1,
        similarity: 1.0 - distances.value(row),
    };
    Some((0..batch.num_rows()).map(neighbour).collect())
}

/// For each definition, its role's letter, its name and a space.
fn encode_definitions(definitions: &[Definition]) -> String {
    definitions
        .iter()
        .map(|defined| format!("{}{} ", defined.role.letter(), defined.name))
        .collect()
}

fn decode_definitions(text: &str) -> Vec<Definition> {
    let decode = |word: &str| {
        let role = Role::ALL.into_iter().find(|role| word.starts_with(role.letter()))?;
        Some(Definition { name: word[1..].to_owned(), role })
    };
    text.split(' ').filter_map(decode).collect()
}

/// Four bytes for each term and two for its count, in little-endian order.
fn encode_terms(terms: &[TermCount]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for TermCount { term, count } in terms {
        bytes.extend(term.to_le_bytes());
        bytes.extend(count.to_le_bytes());
    }
    bytes
}

fn decode_terms(bytes: &[u8]) -> Vec<TermCount> {
    let decode = |&[term @ .., count_low, count_high]: &[u8; 6]| TermCount {
        term: Term::from_le_bytes(term),
        count: u16::from_le_bytes([count_low, count_high]),
    };
    let (entries, _) = bytes.as_chunks();
    entries.iter().map(decode).collect()
}
