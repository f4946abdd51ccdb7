//! Tells a diff, source code, a document or a query's result from a log, by its lines alone.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::lines::Line;
use crate::digest::Digest;

/// Output is a document if one line in so many looks like a document's.
const ONE_LINE_IN: usize = 5;
const DELIMITERS: [char; 4] = [',', ';', '|', '\t'];

fn any_of(start: &str, patterns: &[&str]) -> Regex {
    let source = format!(r"^{start}(?:{})\s*$", patterns.join("|"));
    RegexBuilder::new(&source).build().expect("valid pattern")
}

/// One such line is enough.
static SURE_SIGN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        "",
        &[
            // Diffs.
            r"@@+ -[0-9].*|diff --git .*|[0-9]+(,[0-9]+)?[acd][0-9]+(,[0-9]+)?",
            // The rule under the head of a table, as database clients and Markdown draw it.
            r"[-+|:= ]*[-=]{2}[: ]?[+|][: ]?[-=]{2}[-+|:= ]*|\+-{3,}\+|-{2,}( +-{2,})+",
            r".*[─━═][┼╋╬╪╇][─━═].*",
            r"\([0-9]+ rows\)|\[[0-9]+ rows x [0-9]+ columns\]|[0-9]+ rows in set.*|-\[ RECORD [0-9].*",
            r"#!/.*|<\?xml .*|<!(?i:doctype) .*",
        ],
    )
});

static DOCUMENT_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let line_number = r"(?:[ ]*[0-9]+(?:\t|→|: | ?[|│]))?[ \t]*";
    any_of(
        line_number,
        &[
            // Source code.
            r"[^{\s].*[{};,]|[{}\[\]()]+",
            r"(def|class|import|from|return|if|for|fn|func|let|const|export|#include|#define) .*",
            r"(FROM|RUN|COPY|ENV|ARG|SELECT|INSERT) .*|[a-z_]+ :[a-z_].*",
            // Options, and the records of a DNS zone.
            r"--?[A-Za-z].*|.*\sIN\s+[A-Z]+\s.*",
            r"[A-Za-z_$][A-Za-z0-9_.\[\]'$-]*( [:+]?= .*|=[^ ]*|\(.*\))",
            // YAML, and JSON in pieces.
            r#"(- )?[A-Za-z_"'][^ ]*:( +[^ ]+| +".*"| +'.*')?"#,
            // Markdown and markup.
            r"(#{1,6}|[-*>]|[0-9]+\.) .*|\|.*\||```.*|<[/A-Za-z].*>",
            // A program's print of a record.
            r"\([^()]*, .*\)|\{'.*\}|\[[^\]]*,[^\]]*\]",
        ],
    )
});

pub fn is_document(lines: &[Line]) -> bool {
    let texts = || lines.iter().filter(|line| !line.is_blank()).map(|line| &*line.text);
    let is_documents = |text: &&str| DOCUMENT_LINE.is_match(text) || is_json_record(text);
    let has_sure_sign = texts().any(|text| SURE_SIGN.is_match(text));
    has_sure_sign
        || texts().filter(is_documents).count() * ONE_LINE_IN > texts().count()
        || DELIMITERS.iter().any(|&delimiter| is_delimited(texts(), delimiter))
}

/// JSON on one line, unless it has a log entry's level.
fn is_json_record(line: &str) -> bool {
    const LEVELS: [&str; 4] = ["\"level\"", "\"severity\"", "\"levelname\"", "\"lvl\""];
    line.starts_with("{\"") && !LEVELS.iter().any(|key| line.contains(key))
}

/// Whether most lines have the same number of fields, as in CSV. In prose, a space follows a comma.
fn is_delimited<'a>(lines: impl Iterator<Item = &'a str>, delimiter: char) -> bool {
    let mut by_fields = Digest::map::<usize>();
    let mut all = 0;
    for line in lines {
        all += 1;
        let mut fields = line.trim().split(delimiter);
        let is_padded = |field: &str| field.starts_with(' ') || field.ends_with(' ');
        let starts_well = !fields.by_ref().take(2).any(is_padded);
        let count = fields.filter(|field| !is_padded(field)).count();
        let is_log_entry = line.starts_with('{') || starts_with_time(line);
        if line.contains(delimiter) && starts_well && !is_log_entry {
            *by_fields.entry(Digest::of(count.to_le_bytes())).or_default() += 1;
        }
    }
    by_fields.values().any(|&count| count * 2 > all)
}

/// As in Python's logs, which have a comma before the milliseconds.
fn starts_with_time(line: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\[?[0-9-]{10} [0-9:]{8},[0-9]{3}[ \]]").expect("valid pattern")
    });
    TIME.is_match(line)
}
