//! Finds logs, and tells their kind by their content.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::recording::Recording;
use super::{claude_code, codex, trace};
use crate::json::{Document, Value};

const MAX_BYTES: u64 = 512 << 20;
const MAX_DEPTH: usize = 8;
const LOG_EXTENSIONS: [&str; 3] = ["jsonl", "gz", "zst"];
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// Where Claude Code and Codex keep their sessions.
pub fn default_folders() -> Vec<PathBuf> {
    let claude = agent_home("CLAUDE_CONFIG_DIR", ".claude").map(|home| home.join("projects"));
    let codex = agent_home("CODEX_HOME", ".codex").map(|home| home.join("sessions"));
    [claude, codex].into_iter().flatten().collect()
}

fn agent_home(variable: &str, usual: &str) -> Option<PathBuf> {
    match std::env::var_os(variable) {
        Some(folder) if !folder.is_empty() => Some(folder.into()),
        _ => Some(std::env::home_dir()?.join(usual)),
    }
}

/// The logs in a folder and below it.
pub fn find(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    collect_logs(folder, 0, &mut found);
    found.sort();
    found
}

fn collect_logs(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let Ok(entries) = std::fs::read_dir(folder) else { return };
    for path in entries.flatten().map(|entry| entry.path()) {
        if path.is_dir() && depth < MAX_DEPTH {
            collect_logs(&path, depth + 1, found);
        } else if path.is_file() && has_log_extension(&path) {
            found.push(path);
        }
    }
}

fn has_log_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| LOG_EXTENSIONS.iter().any(|known| extension == *known))
}

/// The file unpacked, and as UTF-8.
fn contents(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = read_limited(File::open(path)?)?;
    if bytes.starts_with(GZIP_MAGIC) {
        bytes = read_limited(flate2::read::MultiGzDecoder::new(bytes.as_slice()))?;
    } else if bytes.starts_with(ZSTD_MAGIC) {
        bytes = read_limited(zstd::Decoder::new(bytes.as_slice())?)?;
    }
    let may_have_byte_order_mark = matches!(bytes.first(), Some(0xef | 0xfe | 0xff));
    if may_have_byte_order_mark {
        bytes = crate::text::decode(bytes).context("it is not Unicode text")?.into_bytes();
    }
    Ok(bytes)
}

fn read_limited(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MB", MAX_BYTES >> 20);
    Ok(bytes)
}

/// A file's conversations, and the numbers of the lines that are not JSON.
pub fn read(path: &Path) -> Result<(Vec<Recording>, Vec<usize>)> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    Ok(parse(&contents(path)?, &name))
}

pub fn parse(bytes: &[u8], name: &str) -> (Vec<Recording>, Vec<usize>) {
    let whole = Document::parse(bytes).ok();
    let root = whole.as_ref().map(Document::root).unwrap_or_default();
    if let Some(recording) = trace::read(root, name) {
        return (vec![recording], Vec::new());
    }
    let mut claude_code = claude_code::Reader::default();
    let mut codex = codex::Reader::default();
    let mut broken = Vec::new();
    for (index, line) in lines(bytes, root).into_iter().enumerate() {
        if line.trim_ascii().is_empty() {
            continue;
        }
        match Document::parse(line) {
            Ok(line) if line.root().get("payload").exists() => codex.read(line.root(), name),
            Ok(line) => claude_code.read(line.root(), name),
            Err(_) => broken.push(index + 1),
        }
    }
    let mut recordings = claude_code.finish(name);
    recordings.extend(codex.finish(name));
    (recordings, broken)
}

/// A log's lines, which may have been gathered into one JSON array. `root` is the log read whole.
fn lines<'a>(bytes: &'a [u8], root: Value<'a>) -> Vec<&'a [u8]> {
    if root.is_array() {
        return root.items().map(Value::raw).collect();
    }
    let separator = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    bytes.split(|byte| *byte == separator).collect()
}
