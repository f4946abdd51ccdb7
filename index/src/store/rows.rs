//! Chunks as the table's rows, and back.

use std::sync::Arc;

use anyhow::Result;
use lancedb::arrow::arrow_array::cast::AsArray;
use lancedb::arrow::arrow_array::types::{Float32Type, UInt64Type};
use lancedb::arrow::arrow_array::{
    ArrayRef, FixedSizeListArray, Float32Array, RecordBatch, StringArray, UInt64Array,
};
use lancedb::arrow::arrow_schema::{DataType, Field, Schema};

use crate::chunk::{Chunk, Definition, Role, TermCount};
use crate::terms::Term;

pub const TERMS_COLUMN: &str = "terms";
pub const VECTOR_COLUMN: &str = "vector";

/// Those that `chunks` reads.
pub fn columns(width: usize) -> Vec<&'static str> {
    let always = ["path", "hash", "start_line", "end_line", "symbol", "defines", TERMS_COLUMN];
    always.into_iter().chain((width > 0).then_some(VECTOR_COLUMN)).collect()
}

pub fn width(schema: &Schema) -> usize {
    match schema.field_with_name(VECTOR_COLUMN).map(Field::data_type) {
        Ok(DataType::FixedSizeList(_, width)) => *width as usize,
        _ => 0,
    }
}

/// `width` is that of the vectors, or 0 for none. The table counts lines from 1.
pub fn batch(rows: &[Chunk], width: usize) -> Result<RecordBatch> {
    let chunks = || rows.iter();
    let mut columns = vec![
        ("path", strings(chunks().map(|chunk| &chunk.path))),
        ("hash", numbers(chunks().map(|chunk| chunk.hash))),
        ("start_line", numbers(chunks().map(|chunk| chunk.lines.start as u64 + 1))),
        ("end_line", numbers(chunks().map(|chunk| chunk.lines.end as u64))),
        ("symbol", strings(chunks().map(|chunk| &chunk.symbol))),
        ("defines", strings(chunks().map(|chunk| encode_definitions(&chunk.defines)))),
        (TERMS_COLUMN, strings(chunks().map(|chunk| encode_terms(&chunk.terms)))),
    ];
    if width > 0 {
        // A chunk without a vector gets zeros, which are near to nothing.
        let parts = chunks().flat_map(|chunk| {
            chunk.vector.iter().copied().chain(std::iter::repeat(0.0)).take(width)
        });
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
    let hashes = numbers("hash")?;
    let start_lines = numbers("start_line")?;
    let end_lines = numbers("end_line")?;
    let symbols = strings("symbol")?;
    let defines = strings("defines")?;
    let terms = strings(TERMS_COLUMN)?;
    let vectors =
        batch.column_by_name(VECTOR_COLUMN).and_then(|column| column.as_fixed_size_list_opt());

    let chunk = |row: usize| Chunk {
        path: paths.value(row).to_owned(),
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

/// A term as the full-text index has it.
pub fn word(term: Term) -> String {
    format!("{term:x}")
}

/// Each term's word as often as it occurs.
fn encode_terms(terms: &[TermCount]) -> String {
    terms.iter().map(|counted| (word(counted.term) + " ").repeat(counted.count.into())).collect()
}

fn decode_terms(text: &str) -> Vec<TermCount> {
    let words = Vec::from_iter(text.split_ascii_whitespace());
    let decode = |run: &[&str]| {
        Some(TermCount { term: Term::from_str_radix(run[0], 16).ok()?, count: run.len() as u16 })
    };
    words.chunk_by(|one, next| one == next).filter_map(decode).collect()
}
