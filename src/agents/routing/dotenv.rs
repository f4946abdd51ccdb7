//! `.env` files. Each agent has another library for them, and these differ in what they expand.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};

use super::files::read_text;
use super::variables::Variables;

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    /// Expands nothing.
    Node,
    /// Expands `${NAME}` and `${NAME:-default}`.
    Python,
    /// Expands `$NAME` too, but not in single quotes.
    Rust,
}

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"^[ \t]*(?:export[ \t]+)?(?<name>[\w.-]+)(?:[ \t]*=|:[ \t])[ \t]*";
    let value = r#"(?:'(?<single>[^']*)'|"(?<double>(?:\\.|[^"\\])*)"|(?<bare>.*))"#;
    Regex::new(&format!("(?mR){name}{value}")).expect("valid pattern")
});
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?<braced>\w+)(?::-(?<default>[^}]*))?\}|\$(?<bare>\w+)")
        .expect("valid pattern")
});

/// The file's assignments in order. `known` is what its references are looked up in.
pub fn read(path: &Path, library: Library, known: &Variables) -> Result<Vec<(String, String)>> {
    Ok(parse(&read_text(path)?, library, known))
}

fn parse(text: &str, library: Library, known: &Variables) -> Vec<(String, String)> {
    let mut known = known.clone();
    let mut assignments = Vec::new();
    for found in ASSIGNMENT.captures_iter(text) {
        let written = match found.name("single").or(found.name("double")) {
            Some(quoted) => quoted.as_str(),
            None => without_comment(&found["bare"], library),
        };
        let is_literal = library == Library::Rust && found.name("single").is_some();
        let value = if is_literal { written.to_owned() } else { expand(written, library, &known) };
        known.export(&found["name"], &value);
        assignments.push((found["name"].to_owned(), value));
    }
    assignments
}

fn without_comment(value: &str, library: Library) -> &str {
    let starts_comment =
        |at: &usize| library == Library::Node || value[..*at].ends_with([' ', '\t']) || *at == 0;
    let end = value.match_indices('#').map(|(at, _)| at).find(starts_comment);
    value[..end.unwrap_or(value.len())].trim()
}

fn expand(value: &str, library: Library, known: &Variables) -> String {
    let replacement = |reference: &Captures| {
        let name = match library {
            Library::Node => None,
            Library::Python => reference.name("braced"),
            Library::Rust => reference.name("braced").or(reference.name("bare")),
        };
        let Some(name) = name else { return reference[0].to_owned() };
        let default = reference.name("default").map_or("", |default| default.as_str());
        known.raw(name.as_str()).unwrap_or(default).to_owned()
    };
    REFERENCE.replace_all(value, replacement).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_way_to_type_a_line_gives_its_value() {
        let mut rng = fastrand::Rng::with_seed(18);
        for _ in 0..500 {
            let mut pick = |choices: &[&'static str]| *rng.choice(choices).unwrap();
            let before = pick(&["", "# URL=no\n", "A=it's\n", "B=\"two\nURL=no\"\n", "junk\n\n"]);
            let quote = pick(&["", "'", "\""]);
            let line = [pick(&["", "  ", "export "]), "URL", pick(&["=", " = "])].concat();
            let after = pick(&["", " ", " # it's here", "\nC=1\n"]);
            let text = format!("{before}{line}{quote}http://a.test/v1{quote}{after}")
                .replace('\n', pick(&["\n", "\r\n"]));
            for library in [Library::Node, Library::Python, Library::Rust] {
                let mut found = parse(&text, library, &Variables::default());
                found.retain(|(name, _)| name == "URL");
                assert_eq!(found, [("URL".into(), "http://a.test/v1".into())], "{text:?}");
            }
        }
    }

    #[test]
    fn each_library_expands_what_it_does() {
        let text = "A=1\nB=${A}$A${C:-2}#x";
        let last = |library| parse(text, library, &Variables::default()).pop().unwrap().1;
        let values = [Library::Node, Library::Python, Library::Rust].map(last);
        assert_eq!(values, ["${A}$A${C:-2}", "1$A2#x", "112#x"]);
    }
}
