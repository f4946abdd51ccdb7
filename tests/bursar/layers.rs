//! The modules depend in the one direction that `docs/architecture.md` gives.

use std::path::Path;

use regex::Regex;

use crate::support::files;

#[test]
fn a_module_uses_only_those_listed_after_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let cells = page.lines().filter_map(|row| row.strip_prefix("| `")?.split("` |").next());
    let order: Vec<&str> = cells.flat_map(|cell| cell.split("`, `")).collect();
    let rank = |name: &str| {
        order
            .iter()
            .position(|listed| *listed == name)
            .unwrap_or_else(|| panic!("{name} is not listed"))
    };
    let uses = Regex::new(r"\bcrate::(?:(\w+)|\{([\w, ]+)\})").unwrap();
    let is_root = |file: &Path| file.ends_with("main.rs") || file.ends_with("lib.rs");
    for file in files(&root.join("src")).iter().filter(|file| file.is_file() && !is_root(file)) {
        let module = file.strip_prefix(root.join("src")).unwrap().iter().next().unwrap();
        let own = rank(module.to_str().unwrap().trim_end_matches(".rs"));
        for found in uses.captures_iter(&std::fs::read_to_string(file).unwrap()) {
            for used in found.extract::<1>().1[0].split(", ") {
                assert!(rank(used) >= own, "{} uses {used}", file.display());
            }
        }
    }
}
