//! Finds logs, and tells their kind by their content.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::recording::Recording;
use super::{claude_code, codex, trace};
use crate::json::Document;

const MAX_BYTES: u64 = 512 << 20;
const MAX_DEPTH: usize = 8;

/// Where Claude Code and Codex keep their sessions.
pub fn default_folders() -> Vec<PathBuf> {
    let folder = |variable: &str, usual: &str| {
        std::env::var_os(variable)
            .filter(|own| !own.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(usual)))
    };
    let claude = folder("CLAUDE_CONFIG_DIR", ".claude").map(|folder| folder.join("projects"));
    claude
        .into_iter()
        .chain(folder("CODEX_HOME", ".codex").map(|folder| folder.join("sessions")))
        .collect()
}

/// The logs in a folder and below it.
pub fn find(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut open) = (Vec::new(), vec![(folder.to_owned(), 0)]);
    while let Some((folder, depth)) = open.pop() {
        for path in
            std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            if path.is_dir() && depth < MAX_DEPTH {
                open.push((path, depth + 1));
            } else if path.is_file()
                && path.extension().is_some_and(|ending| {
                    ["jsonl", "gz", "zst"].iter().any(|known| ending == *known)
                })
            {
                found.push(path);
            }
        }
    }
    found.sort();
    found
}

fn contents(path: &Path) -> Result<Vec<u8>> {
    let limited = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MB", MAX_BYTES >> 20);
        Ok(bytes)
    };
    let bytes = limited(&mut File::open(path)?)?;
    let bytes = match bytes.as_slice() {
        packed @ [0x1f, 0x8b, ..] => limited(&mut flate2::read::MultiGzDecoder::new(packed))?,
        packed @ [0x28, 0xb5, 0x2f, 0xfd, ..] => limited(&mut zstd::Decoder::new(packed)?)?,
        _ => bytes,
    };
    match bytes.first() {
        Some(0xef | 0xfe | 0xff) => {
            Ok(crate::text::decode(bytes).context("it is not Unicode text")?.into_bytes())
        }
        _ => Ok(bytes),
    }
}

/// A file's conversations, and the numbers of the lines that are not JSON.
pub fn read(path: &Path) -> Result<(Vec<Recording>, Vec<usize>)> {
    Ok(parse(&contents(path)?, &path.file_stem().unwrap_or_default().to_string_lossy()))
}

pub fn parse(bytes: &[u8], name: &str) -> (Vec<Recording>, Vec<usize>) {
    let whole = Document::parse(bytes).ok();
    let root = whole.as_ref().map(Document::root).unwrap_or_default();
    if let Some(recording) = trace::read(root, name) {
        return (vec![recording], Vec::new());
    }
    let separator = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines: Vec<&[u8]> = match root.is_array() {
        true => root.items().map(|line| line.raw()).collect(),
        false => bytes.split(|byte| *byte == separator).collect(),
    };
    let (mut claude_code, mut codex, mut broken) =
        (claude_code::Reader::default(), codex::Reader::default(), Vec::new());
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| !line.trim_ascii().is_empty()) {
        match Document::parse(line) {
            Ok(line) if line.root().get("payload").exists() => codex.read(line.root(), name),
            Ok(line) => claude_code.read(line.root(), name),
            Err(_) => broken.push(at + 1),
        }
    }
    let mut recordings = claude_code.finish(name);
    recordings.extend(codex.finish(name));
    (recordings, broken)
}
