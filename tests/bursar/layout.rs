//! The source keeps the layout that `docs/architecture.md` gives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;
use syn::visit::Visit;

use crate::support::files;

const MAX_FILES_IN_FOLDER: usize = 16;

/// A module's path below the crate, as `["proxy", "stages", "plan"]`.
type Module = Vec<String>;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every module's file but the crate's two roots.
fn sources() -> BTreeMap<Module, PathBuf> {
    let src = root().join("src");
    let mut sources = BTreeMap::new();
    for file in files(&src).into_iter().filter(|file| file.extension() == Some("rs".as_ref())) {
        let name = file.strip_prefix(&src).unwrap().with_extension("");
        let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Module = parts.filter(|part| part != "mod").collect();
        if module != ["lib"] && module != ["main"] {
            sources.insert(module, file);
        }
    }
    sources
}

fn texts() -> impl Iterator<Item = (String, String)> {
    let text = |file| std::fs::read_to_string(file).unwrap();
    sources().into_iter().map(move |(module, file)| (module.join("::"), text(file)))
}

/// Collects every path that a file writes, as seen from the crate's root.
struct Paths {
    scope: Module,
    /// The segments of a `use` that lead to the part being visited.
    use_prefix: Vec<String>,
    found: Vec<Module>,
}

impl Paths {
    fn add(&mut self, segments: impl IntoIterator<Item = String>) {
        let mut path = self.scope.clone();
        for segment in segments {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                _ => path.push(segment),
            }
        }
        self.found.push(path);
    }
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, inline: &syn::ItemMod) {
        self.scope.push(inline.ident.to_string());
        syn::visit::visit_item_mod(self, inline);
        self.scope.pop();
    }

    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        let last = match tree {
            syn::UseTree::Group(_) => return syn::visit::visit_use_tree(self, tree),
            syn::UseTree::Path(path) => {
                self.use_prefix.push(path.ident.to_string());
                self.visit_use_tree(&path.tree);
                self.use_prefix.pop();
                return;
            }
            syn::UseTree::Name(name) => name.ident.to_string(),
            syn::UseTree::Rename(rename) => rename.ident.to_string(),
            syn::UseTree::Glob(_) => "self".into(),
        };
        self.add(self.use_prefix.clone().into_iter().chain([last]));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add(path.segments.iter().map(|segment| segment.ident.to_string()));
        }
        syn::visit::visit_path(self, path);
    }

    /// `pub(in path)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// The other files that each file uses.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let sources = sources();
    let file_of = |path: Module| {
        let mut prefixes = (1..=path.len()).rev().map(|length| path[..length].to_vec());
        prefixes.find(|prefix| sources.contains_key(prefix))
    };
    let mut imports = BTreeMap::new();
    for (module, file) in &sources {
        let mut paths = Paths { scope: module.clone(), use_prefix: Vec::new(), found: Vec::new() };
        paths.visit_file(&syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap());
        let used = paths.found.into_iter().filter_map(file_of).filter(|used| used != module);
        imports.insert(module.clone(), used.collect());
    }
    imports
}

/// Each pair of a file and another that it uses, as `proxy::stages::plan`.
fn uses() -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for (user, all_used) in imports() {
        pairs.extend(all_used.iter().map(|used| (user.join("::"), used.join("::"))));
    }
    assert!(pairs.len() > 500);
    pairs
}

#[test]
fn a_module_uses_only_those_listed_after_it() {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Modules")).unwrap();
    let cells = section.lines().filter_map(|row| row.strip_prefix("| `")?.split("` |").next());
    let order: Vec<&str> = cells.flat_map(|cell| cell.split("`, `")).collect();
    let rank = |module: &str| {
        let name = module.split("::").next().unwrap();
        let rank = order.iter().position(|listed| *listed == name);
        rank.unwrap_or_else(|| panic!("{name} is not listed"))
    };
    for (user, used) in uses() {
        assert!(rank(&used) >= rank(&user), "{user} uses {used}");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    // What is left, once the pairs at either end of every chain are gone, lies on a circle.
    let mut pairs = uses();
    loop {
        let (users, used): (BTreeSet<String>, BTreeSet<String>) = pairs.iter().cloned().unzip();
        let before = pairs.len();
        pairs.retain(|(from, to)| used.contains(from) && users.contains(to));
        if pairs.len() == before {
            break;
        }
    }
    assert!(pairs.is_empty(), "{pairs:#?}");
}

#[test]
fn no_stage_lever_or_dialect_uses_another() {
    let dialects =
        bursar::dialect::Dialect::ALL.map(|dialect| format!("{dialect:?}").to_lowercase());
    let peer_in = |folder: &str, module: &str| {
        let name = module.strip_prefix(folder)?.split("::").next()?.to_owned();
        (folder != "dialect::" || dialects.contains(&name)).then_some(name)
    };
    for (user, used) in uses() {
        for folder in ["proxy::stages::", "planner::levers::", "dialect::"] {
            if let Some((one, other)) = peer_in(folder, &user).zip(peer_in(folder, &used)) {
                assert_eq!(one, other, "{user} uses {used}");
            }
        }
    }
}

#[test]
fn the_proxy_has_one_impl_and_no_stage_gets_all_of_it() {
    let of_proxy = texts().filter(|(module, _)| module.starts_with("proxy"));
    let with_impl = of_proxy.filter(|(_, text)| text.contains("impl Proxy {"));
    assert_eq!(Vec::from_iter(with_impl.map(|(module, _)| module)), ["proxy"]);
    for (user, used) in uses() {
        assert!(
            !user.starts_with("proxy::stages") || used != "proxy",
            "{user} uses the whole proxy"
        );
    }
}

#[test]
fn no_folder_but_cli_is_crowded() {
    let mut counts = BTreeMap::<PathBuf, usize>::new();
    let all = [files(&root().join("src")), files(&root().join("index/src"))].concat();
    for file in all.iter().filter(|file| file.extension() == Some("rs".as_ref())) {
        *counts.entry(file.parent().unwrap().to_owned()).or_default() += 1;
    }
    counts.retain(|folder, count| *count > MAX_FILES_IN_FOLDER && !folder.ends_with("src/cli"));
    assert!(counts.is_empty(), "{counts:?}");
}

#[test]
fn the_ledger_reads_no_column_by_its_position() {
    let by_position = Regex::new(r"\brow\s*\.get(_ref|_unwrap)?(::<.*>)?\(\d+\)").unwrap();
    for (module, text) in texts().filter(|(module, _)| module.starts_with("ledger")) {
        assert!(!by_position.is_match(&text), "{module}");
    }
}
