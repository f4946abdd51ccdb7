//! A compact map of a repository: its files by folder, with their main symbols.

use std::collections::BTreeMap;

use crate::chunk::{Definition, Role};
use crate::corpus::{Corpus, File};
use crate::terms;

const MAX_SYMBOLS: usize = 4;

/// At most `bytes` long. The files whose symbols are used most elsewhere get in first.
pub fn map(corpus: &Corpus, bytes: usize) -> String {
    let mut entries: Vec<(f32, &File, Vec<&str>)> =
        corpus.files.iter().map(|file| entry(corpus, file)).collect();
    entries.sort_by(|one, other| other.0.total_cmp(&one.0));
    let (mut folders, mut room, mut shown) =
        (BTreeMap::<&str, Vec<String>>::new(), bytes.saturating_sub(30), 0);
    for (_, file, symbols) in &entries {
        let (folder, name) = file.path.rsplit_once('/').unwrap_or((".", &file.path));
        let line = format!(
            "  {name}{}{}\n",
            if symbols.is_empty() { "" } else { ": " },
            symbols.join(", ")
        );
        let Some(left) = room.checked_sub(
            line.len() + if folders.contains_key(folder) { 0 } else { folder.len() + 2 },
        ) else {
            break;
        };
        folders.entry(folder).or_default().push(line);
        (room, shown) = (left, shown + 1);
    }
    folders.values_mut().for_each(|lines| lines.sort());
    let rest = if shown < entries.len() {
        format!("and {} more files\n", entries.len() - shown)
    } else {
        String::new()
    };
    folders
        .into_iter()
        .map(|(folder, lines)| format!("{folder}/\n{}", lines.concat()))
        .collect::<String>()
        + &rest
}

fn entry<'a>(corpus: &'a Corpus, file: &'a File) -> (f32, &'a File, Vec<&'a str>) {
    let defined = corpus.chunks[file.chunks.clone()].iter().flat_map(|chunk| &chunk.defines);
    let weighed = |defined: &'a Definition| {
        let name = terms::whole(&defined.name);
        let uses =
            corpus.uses(name).take(200).filter(|(chunk, _)| !file.chunks.contains(chunk)).count()
                as f32;
        // A name of one word is also used where nobody means this definition.
        let certainty = if terms::words(&defined.name).len() > 1 || defined.role == Role::Type {
            1.0
        } else {
            0.2
        };
        (
            certainty * (1.0 + uses).ln() / corpus.definers(name).len().max(1) as f32,
            defined.name.as_str(),
        )
    };
    let mut symbols: Vec<(f32, &str)> = defined
        .filter(|defined| matches!(defined.role, Role::Type | Role::Function))
        .map(weighed)
        .collect();
    symbols.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(other.1)));
    symbols.dedup();
    symbols.truncate(MAX_SYMBOLS);
    (
        (1.0 + symbols.iter().map(|(weight, _)| weight).sum::<f32>()) * file.prior.powi(4),
        file,
        symbols.into_iter().map(|(_, name)| name).collect(),
    )
}
