//! A compact map of a repository: its files by folder, with their main symbols.

use std::collections::{BTreeMap, HashMap};

use crate::chunk::{Chunk, Definition, Role};
use crate::prior;
use crate::terms::{self, Term};

const MAX_SYMBOLS: usize = 4;
/// Kept free for the line that counts the files left out.
const LAST_LINE_BYTES: usize = 30;
const MAX_USES_COUNTED: usize = 200;
/// A name of one word is also used where nobody means this definition.
const ONE_WORD_CERTAINTY: f32 = 0.2;
/// Tests and documents fall much further behind in the map than in a search.
const PRIOR_EXPONENT: i32 = 4;

/// How many chunks hold each term.
type Holders = HashMap<Term, usize>;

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
pub fn map(chunks: &[Chunk], bytes: usize) -> String {
    let mut holders = Holders::new();
    let mut files: BTreeMap<&str, Vec<&Chunk>> = BTreeMap::new();
    for chunk in chunks {
        files.entry(&chunk.path).or_default().push(chunk);
        for counted in &chunk.terms {
            *holders.entry(counted.term).or_default() += 1;
        }
    }
    let mut entries: Vec<Entry> = files.values().map(|chunks| entry(chunks, &holders)).collect();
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

/// `chunks` are those of one file.
fn entry<'a>(chunks: &[&'a Chunk], holders: &Holders) -> Entry<'a> {
    let weigh = |defined: &'a Definition| Symbol {
        name: &defined.name,
        weight: symbol_weight(defined, chunks, holders),
    };
    let definitions = chunks.iter().flat_map(|chunk| &chunk.defines);
    let main_ones =
        definitions.filter(|defined| matches!(defined.role, Role::Type | Role::Function));
    let mut symbols = Vec::from_iter(main_ones.map(weigh));
    symbols
        .sort_by(|one, other| other.weight.total_cmp(&one.weight).then(one.name.cmp(other.name)));
    symbols.dedup();
    symbols.truncate(MAX_SYMBOLS);
    let symbols_weight: f32 = symbols.iter().map(|symbol| symbol.weight).sum();
    let path = &chunks[0].path;
    Entry {
        path,
        symbols: symbols.iter().map(|symbol| symbol.name).collect(),
        weight: (1.0 + symbols_weight) * prior::of(path).powi(PRIOR_EXPONENT),
    }
}

/// Grows with the name's uses in other files, and is shared among all that define the name.
fn symbol_weight(defined: &Definition, own_chunks: &[&Chunk], holders: &Holders) -> f32 {
    let name = terms::whole(&defined.name);
    let holders_of = |term: Term| holders.get(&term).copied().unwrap_or_default();
    let own_uses = own_chunks.iter().filter(|chunk| chunk.count_of(name) > 0.0).count();
    let uses_elsewhere = (holders_of(name) - own_uses).min(MAX_USES_COUNTED);
    let is_distinctive = terms::words(&defined.name).len() > 1 || defined.role == Role::Type;
    let certainty = if is_distinctive { 1.0 } else { ONE_WORD_CERTAINTY };
    let definers = holders_of(terms::defined(name)).max(1);
    certainty * (1.0 + uses_elsewhere as f32).ln() / definers as f32
}
