//! Tells by its path whether a file is cut by syntax or by heading.

use tree_sitter::Language;

/// The extensions of the languages whose name is not their only one.
const EXTENSIONS: [(&[&str], &[&str]); 13] = [
    (&["rust"], &["rs"]),
    (&["python"], &["py", "pyi"]),
    (&["javascript"], &["js", "jsx", "mjs", "cjs"]),
    (&["typescript"], &["ts", "mts", "cts", "tsx"]),
    (&["golang"], &["go"]),
    (&["c"], &["c", "h"]),
    (&["c++", "cpp"], &["h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "ipp"]),
    (&["c#", "csharp"], &["cs"]),
    (&["ruby"], &["rb"]),
    (&["shell", "bash"], &["sh", "bash"]),
    (&["kotlin"], &["kt", "kts"]),
    (&["markdown"], &["md", "mdx", "markdown"]),
    (&["yaml"], &["yaml", "yml"]),
];

/// `language` is in lower case. Any other name is taken for an extension.
pub fn extensions_of(language: &str) -> Vec<&str> {
    let known = EXTENSIONS.iter().find(|(names, _)| names.contains(&language));
    known.map_or(vec![language.trim_start_matches('.')], |(_, extensions)| extensions.to_vec())
}

pub fn is_document(path: &str) -> bool {
    matches!(extension(path), "md" | "mdx" | "markdown" | "rst" | "adoc" | "txt")
}

pub fn is_code(path: &str) -> bool {
    of(path).is_some()
}

pub fn of(path: &str) -> Option<Language> {
    let language = match extension(path) {
        "rs" => tree_sitter_rust::LANGUAGE,
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "js" | "jsx" | "mjs" | "cjs" => tree_sitter_javascript::LANGUAGE,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "c" => tree_sitter_c::LANGUAGE,
        "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" | "ipp" => tree_sitter_cpp::LANGUAGE,
        "cs" => tree_sitter_c_sharp::LANGUAGE,
        "rb" => tree_sitter_ruby::LANGUAGE,
        "php" => tree_sitter_php::LANGUAGE_PHP,
        "sh" | "bash" => tree_sitter_bash::LANGUAGE,
        "kt" | "kts" => tree_sitter_kotlin_ng::LANGUAGE,
        "swift" => tree_sitter_swift::LANGUAGE,
        _ => return None,
    };
    Some(language.into())
}

fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}
