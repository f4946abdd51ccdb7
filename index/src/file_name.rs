//! The words of a file's path.

use crate::terms::{self, Term};

/// These file names say nothing, and their folder says it for them.
const GENERIC_STEMS: [&str; 5] = ["mod", "index", "__init__", "lib", "main"];

pub struct FileName {
    /// The words of its name, as stems and as terms.
    pub stems: Vec<String>,
    pub words: Vec<Term>,
    /// Those words, joined.
    pub whole: Term,
    pub folder_words: Vec<Term>,
    /// As in `binding/binding.go`, where the name does not set the file apart from its neighbours.
    pub repeats_folder: bool,
}

impl FileName {
    pub fn of(path: &str) -> Self {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut name = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let folder = folders.rsplit('/').next().unwrap_or(folders);
        let repeats_folder = name.eq_ignore_ascii_case(folder);
        if GENERIC_STEMS.contains(&name) && !folder.is_empty() {
            name = folder;
        }
        let words_of = |text| terms::identifiers(text).flat_map(terms::words);
        Self {
            stems: words_of(name).map(terms::stem).collect(),
            words: words_of(name).map(terms::term).collect(),
            whole: terms::whole(&terms::identifiers(name).collect::<String>()),
            folder_words: words_of(folders).map(terms::term).collect(),
            repeats_folder,
        }
    }
}
