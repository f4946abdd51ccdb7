//! How likely a file is to be the one that is meant, by its path alone.

use std::sync::LazyLock;

use regex::Regex;

use crate::chunk;

pub const CODE: f32 = 1.0;
pub const OTHER: f32 = 0.85;
const DOCUMENT: f32 = 0.65;
/// Tests, examples, and foreign or retired code.
const SECONDARY: f32 = 0.5;

static SECONDARY_PATH: LazyLock<Regex> = LazyLock::new(|| {
    let folders = r"(?i:(^|/)_*(tests?|testing|testdata|specs?|fixtures|mocks|e2e|examples?|samples|benches|benchmarks?|vendor|third_?party|deprecated|legacy|compat)_*/)";
    let names =
        r"(^|/)(test_|conftest)|[._-](tests?|spec|bench)\.|[a-z](Tests?|Spec)\.|(^|/)tests?\.";
    Regex::new(&format!("{folders}|{names}")).expect("valid pattern")
});

pub fn of(path: &str) -> f32 {
    let only_declares = path.ends_with(".d.ts") || path.ends_with(".pyi");
    if SECONDARY_PATH.is_match(path) {
        SECONDARY
    } else if chunk::is_document(path) || only_declares {
        DOCUMENT
    } else if chunk::is_code(path) {
        CODE
    } else {
        OTHER
    }
}
