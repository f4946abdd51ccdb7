//! A static model: a text's vector is the sum of its tokens' vectors.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use half::f16;
use tokenizers::Tokenizer;

use super::hub::TOKENIZER;

/// One row of half floats for each token, in little-endian order.
pub const VECTORS: &str = "vectors.f16";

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
        let (file, tokenizer) = (File::open(folder.join(VECTORS))?, load_tokenizer(folder)?);
        let (tokens, numbers) =
            (tokenizer.get_vocab_size(false), file.metadata()?.len() as usize / 2);
        ensure!(
            tokens > 0 && numbers >= tokens && numbers % tokens == 0,
            "the table does not fit its vocabulary"
        );
        Ok(Self { tokenizer, file, width: numbers / tokens, rows: vec![OnceLock::new(); tokens] })
    }

    fn row(&self, token: usize) -> Option<&Vec<f32>> {
        Some(self.rows.get(token)?.get_or_init(|| {
            let mut bytes = vec![0; self.width * 2];
            drop(self.file.read_exact_at(&mut bytes, (token * self.width * 2) as u64));
            bytes.as_chunks().0.iter().map(|pair| f16::from_le_bytes(*pair).to_f32()).collect()
        }))
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let mut tokens = self
            .tokenizer
            .encode_fast(crate::terms::as_prose(text), false)
            .map_err(|error| anyhow!(error))?
            .get_ids()
            .to_vec();
        tokens.sort_unstable();
        let mut sum = vec![0.0; self.width];
        // Code repeats its names, so further uses of a token count for less.
        for run in tokens.chunk_by(|one, next| one == next) {
            let weight = (run.len() as f32).sqrt();
            self.row(run[0] as usize).inspect(|row| {
                sum.iter_mut().zip(*row).for_each(|(sum, part)| *sum += weight * part)
            });
        }
        Ok(sum)
    }
}
