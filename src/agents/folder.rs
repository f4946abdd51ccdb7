//! The folder that a request says its agent works in.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::json::Value;
use crate::memo::Memo;
use crate::transcript::{Kind, Transcript};

const MEMO_BYTES: usize = 64 << 10;
const MAX_PATH_BYTES: usize = 4096;

/// A quick test on the raw JSON, which spares decoding most texts.
static LABEL: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    let labels = r"orking directory: /|<cwd>/|Workspace Directories:";
    regex::bytes::Regex::new(labels).expect("valid pattern")
});

/// Each form has one group, for the path.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let forms = concat!(
        r"(?m)^[ -]*(?:Primary w|Current w|W)orking directory: (/[^\r\n]*)",
        r"|<cwd>(/[^<\r\n]*)</cwd>",
        r"|Workspace Directories:\**[ \r\n]*- (/[^\r\n]*)",
    );
    Regex::new(forms).expect("valid pattern")
});

pub fn codex_workspace(metadata: &str) -> Option<PathBuf> {
    let metadata: serde_json::Value = serde_json::from_str(metadata).ok()?;
    metadata["workspaces"].as_object()?.keys().next().map(PathBuf::from)
}

/// The working directory, as the agent states it before the model's first turn.
pub fn folder_in_prompt(transcript: &Transcript) -> Option<PathBuf> {
    static MEMO: Memo<Option<PathBuf>> =
        Memo::new(MEMO_BYTES, |folder| folder.as_ref().map_or(0, PathBuf::capacity));
    let opening = || transcript.items.iter().take_while(|item| item.turn == 0);
    let of_kind = |kind: Kind| opening().filter(move |item| item.kind == kind);
    // The agent's own instructions count before anything that a user may have pasted.
    let mut items = of_kind(Kind::System).chain(of_kind(Kind::Prompt));
    items.find_map(|item| MEMO.get(item.digest, || item.texts.iter().find_map(folder_stated_in)))
}

fn folder_stated_in(text: &Value) -> Option<PathBuf> {
    if !LABEL.is_match(text.raw()) {
        return None;
    }
    let text = text.text();
    let groups = STATEMENT.captures(&text)?;
    let path = groups.iter().skip(1).flatten().next()?.as_str().trim_end();
    (path.len() <= MAX_PATH_BYTES).then(|| PathBuf::from(path))
}
