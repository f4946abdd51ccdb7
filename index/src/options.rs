//! The settings that `bursar` passes on.

use std::path::PathBuf;
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SecretsMode {
    Off,
    Warn,
    Replace,
}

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
    #[arg(long, default_value = "warn")]
    pub secrets: SecretsMode,
    /// From this many chunks on, vectors get an ANN index. LanceDB compares fewer one by one
    #[arg(long, env = "BURSAR_ANN_FROM", default_value_t = 2000)]
    pub ann_from: usize,
    /// When these were read. A process does not undo what one with later settings has built.
    #[arg(skip = SystemTime::now())]
    pub read_at: SystemTime,
    /// The user has asked for the index itself, and so waits for it.
    #[arg(skip)]
    pub is_asked_for: bool,
}

impl Options {
    pub fn wants_vectors(&self) -> bool {
        self.model != "none"
    }
}
