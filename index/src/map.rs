//! A compact map of a repository: its files by folder, with their main symbols.

use std::collections::BTreeMap;

use crate::chunk::{Definition, Role};
use crate::corpus::{Corpus, File};
use crate::terms;

const MAX_SYMBOLS: usize = 4;
/// Kept free for the line that counts the files left out.
const LAST_LINE_BYTES: usize = 30;
const MAX_USES_COUNTED: usize = 200;
/// A name of one word is also used where nobody means this definition.
const ONE_WORD_CERTAINTY: f32 = 0.2;
/// Tests and documents fall much further behind in the map than in a search.
const PRIOR_EXPONENT: i32 = 4;

struct Entry<'a> {
    path: &'a str,
    symbols: Vec<&'a str>,
    weight: f32,
}

#[derive(PartialEq)]
struct Symbol<'a> {
    name: &'a str,
    weight: f32,
}

/// At most `bytes` long. The files whose symbols are used most elsewhere get in first.
pub fn map(corpus: &Corpus, bytes: usize) -> String {
    let mut entries: Vec<Entry> = corpus.files.iter().map(|file| entry(corpus, file)).collect();
    entries.sort_by(|one, other| other.weight.total_cmp(&one.weight));

    let mut map = String::new();
    let mut shown = 0;
    for (folder, mut lines) in lines_by_folder(&entries, bytes.saturating_sub(LAST_LINE_BYTES)) {
        lines.sort();
        shown += lines.len();
        map += &folder_line(folder);
        map += &lines.concat();
    }
    if shown < entries.len() {
        map += &format!("and {} more files\n", entries.len() - shown);
    }
    map
}

/// The lines of as many of the first entries as fit into `room` bytes, with their folders' lines.
fn lines_by_folder<'a>(entries: &[Entry<'a>], mut room: usize) -> BTreeMap<&'a str, Vec<String>> {
    let mut folders: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for entry in entries {
        let (folder, name) = entry.path.rsplit_once('/').unwrap_or((".", entry.path));
        let line = file_line(name, &entry.symbols);
        let mut needed = line.len();
        if !folders.contains_key(folder) {
            needed += folder_line(folder).len();
        }
        if needed > room {
            break;
        }
        room -= needed;
        folders.entry(folder).or_default().push(line);
    }
    folders
}

fn folder_line(folder: &str) -> String {
    format!("{folder}/\n")
}

fn file_line(name: &str, symbols: &[&str]) -> String {
    if symbols.is_empty() {
        format!("  {name}\n")
    } else {
        format!("  {name}: {}\n", symbols.join(", "))
    }
}

fn entry<'a>(corpus: &'a Corpus, file: &'a File) -> Entry<'a> {
    let mut symbols: Vec<Symbol> = corpus.chunks[file.chunks.clone()]
        .iter()
        .flat_map(|chunk| &chunk.defines)
        .filter(|defined| matches!(defined.role, Role::Type | Role::Function))
        .map(|defined| Symbol { name: &defined.name, weight: symbol_weight(corpus, file, defined) })
        .collect();
    symbols
        .sort_by(|one, other| other.weight.total_cmp(&one.weight).then(one.name.cmp(other.name)));
    symbols.dedup();
    symbols.truncate(MAX_SYMBOLS);
    let symbols_weight: f32 = symbols.iter().map(|symbol| symbol.weight).sum();
    Entry {
        path: &file.path,
        symbols: symbols.iter().map(|symbol| symbol.name).collect(),
        weight: (1.0 + symbols_weight) * file.prior.powi(PRIOR_EXPONENT),
    }
}

/// Grows with the name's uses in other files, and is shared among all that define the name.
fn symbol_weight(corpus: &Corpus, file: &File, defined: &Definition) -> f32 {
    let name = terms::whole(&defined.name);
    let uses_elsewhere = corpus
        .uses(name)
        .take(MAX_USES_COUNTED)
        .filter(|posting| !file.chunks.contains(&posting.chunk()))
        .count();
    let is_distinctive = terms::words(&defined.name).len() > 1 || defined.role == Role::Type;
    let certainty = if is_distinctive { 1.0 } else { ONE_WORD_CERTAINTY };
    let definers = corpus.definers(name).len().max(1);
    certainty * (1.0 + uses_elsewhere as f32).ln() / definers as f32
}
