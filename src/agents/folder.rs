//! The folder that a request says its agent works in.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::json::Value;
use crate::memo::Memo;
use crate::transcript::{Kind, Transcript};

pub fn codex_workspace(metadata: &str) -> Option<PathBuf> {
    let metadata: serde_json::Value = serde_json::from_str(metadata).ok()?;
    metadata["workspaces"].as_object()?.keys().next().map(PathBuf::from)
}

/// The working directory, as the agent states it before the model's first turn.
pub fn folder_in_prompt(transcript: &Transcript) -> Option<PathBuf> {
    static MEMO: Memo<Option<PathBuf>> =
        Memo::new(64 << 10, |folder| folder.as_ref().map_or(0, PathBuf::capacity));
    const LABEL: &str = r"orking directory: /|<cwd>/|Workspace Directories:";
    static LABELLED: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| regex::bytes::Regex::new(LABEL).expect("valid pattern"));
    static FOLDER: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"(?m)^[ -]*(?:Primary w|Current w|W)orking directory: (/[^\r\n]*)|<cwd>(/[^<\r\n]*)</cwd>|Workspace Directories:\**[ \r\n]*- (/[^\r\n]*)";
        Regex::new(forms).expect("valid pattern")
    });
    let opening = || transcript.items.iter().take_while(|item| item.turn == 0);
    // The agent's own instructions count before anything that a user may have pasted.
    let of_kind = |kind: Kind| opening().filter(move |item| item.kind == kind);
    let stated_in = |text: &Value| {
        let text = LABELLED.is_match(text.raw()).then(|| text.text())?;
        let path = FOLDER.captures(&text)?.iter().skip(1).flatten().next()?.as_str().trim_end();
        (path.len() <= 4096).then(|| PathBuf::from(path))
    };
    let mut items = of_kind(Kind::System).chain(of_kind(Kind::Prompt));
    items.find_map(|item| MEMO.get(item.digest, || item.texts.iter().find_map(stated_in)))
}
