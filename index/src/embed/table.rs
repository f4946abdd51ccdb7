//! A static model: a text's vector is the sum of its tokens' vectors.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use half::f16;
use tokenizers::Tokenizer;

use super::hub::TOKENIZER;
use crate::terms;

/// One row of half floats for each token, in little-endian order.
pub const VECTORS: &str = "vectors.f16";
const NUMBER_BYTES: usize = size_of::<f16>();

pub struct Table {
    tokenizer: Tokenizer,
    file: File,
    width: usize,
    /// Read when first needed, so that one query need not load them all.
    rows: Vec<OnceLock<Vec<f32>>>,
}

pub fn load_tokenizer(folder: &Path) -> Result<Tokenizer> {
    let mut tokenizer =
        Tokenizer::from_file(folder.join(TOKENIZER)).map_err(|error| anyhow!(error))?;
    tokenizer.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;
    Ok(tokenizer)
}

impl Table {
    pub fn load(folder: &Path) -> Result<Self> {
        let file = File::open(folder.join(VECTORS))?;
        let tokenizer = load_tokenizer(folder)?;
        let tokens = tokenizer.get_vocab_size(false);
        let numbers = file.metadata()?.len() as usize / NUMBER_BYTES;
        let has_row_per_token = tokens > 0 && numbers >= tokens && numbers.is_multiple_of(tokens);
        ensure!(has_row_per_token, "the table does not fit its vocabulary");
        Ok(Self { tokenizer, file, width: numbers / tokens, rows: vec![OnceLock::new(); tokens] })
    }

    fn row(&self, token: usize) -> Option<&Vec<f32>> {
        let row = self.rows.get(token)?;
        Some(row.get_or_init(|| self.read_row(token)))
    }

    /// What cannot be read stays zero.
    fn read_row(&self, token: usize) -> Vec<f32> {
        let row_bytes = self.width * NUMBER_BYTES;
        let mut bytes = vec![0; row_bytes];
        drop(self.file.read_exact_at(&mut bytes, (token * row_bytes) as u64));
        let (numbers, _) = bytes.as_chunks::<NUMBER_BYTES>();
        numbers.iter().map(|number| f16::from_le_bytes(*number).to_f32()).collect()
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let prose = terms::as_prose(text);
        let encoding = self.tokenizer.encode_fast(prose, false).map_err(|error| anyhow!(error))?;
        let mut tokens = encoding.get_ids().to_vec();
        tokens.sort_unstable();
        let mut sum = vec![0.0; self.width];
        // Code repeats its names, so further uses of a token count for less.
        for run in tokens.chunk_by(|one, next| one == next) {
            let Some(row) = self.row(run[0] as usize) else { continue };
            let weight = (run.len() as f32).sqrt();
            for (total, part) in sum.iter_mut().zip(row) {
                *total += weight * part;
            }
        }
        Ok(sum)
    }
}
