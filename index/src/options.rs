//! The settings that `bursar` passes on.

use std::path::PathBuf;

#[derive(Clone, clap::Args)]
pub struct Options {
    /// Bursar's data folder
    #[arg(long)]
    pub home: PathBuf,
    /// A name on the model hub or at the endpoint, a folder, or `none`
    #[arg(long)]
    pub model: String,
    /// The base URL of an OpenAI-compatible embeddings API
    #[arg(long)]
    pub endpoint: Option<String>,
    #[arg(long, env = "BURSAR_EMBEDDINGS_KEY", hide_env_values = true)]
    pub key: Option<String>,
    /// From this many chunks on, vectors stay on disk behind an ANN index
    #[arg(long, env = "BURSAR_ANN_FROM", default_value_t = 100_000)]
    pub ann_from: usize,
}

impl Options {
    pub fn wants_vectors(&self) -> bool {
        self.model != "none"
    }
}
