//! A document's structure, from headings in Markdown's, AsciiDoc's or reStructuredText's style.

use super::structure::{Scope, Structure};

/// A heading is shorter than this.
const HEADING_BYTES_LIMIT: usize = 120;
/// From the highest level to the lowest.
const UNDERLINE_MARKS: &str = "=-~^";
const MIN_UNDERLINE_BYTES: usize = 3;

struct Heading<'a> {
    level: u32,
    name: &'a str,
}

/// A section whose end has not been seen yet.
struct OpenSection {
    level: u32,
    scope_index: usize,
}

pub fn structure(lines: &[&str]) -> Structure {
    let mut structure = Structure::default();
    let mut open: Vec<OpenSection> = Vec::new();
    let mut in_code = false;
    for (row, line) in lines.iter().enumerate() {
        let line = line.trim_end();
        if line.starts_with("```") {
            in_code = !in_code;
        }
        if in_code {
            continue;
        }
        let below = lines.get(row + 1).map_or("", |below| below.trim_end());
        let Some(Heading { level, name }) = heading(line, below) else { continue };

        while let Some(closed) = open.pop_if(|section| section.level >= level) {
            structure.scopes[closed.scope_index].lines.end = row;
        }
        open.push(OpenSection { level, scope_index: structure.scopes.len() });
        structure.scopes.push(Scope {
            lines: row..lines.len(),
            name: name.trim().to_owned(),
            role: None,
        });
        structure.cuts.insert(row, level);
    }
    structure
}

fn heading<'a>(line: &'a str, below: &str) -> Option<Heading<'a>> {
    let heading = marked_heading(line).or_else(|| underlined_heading(line, below))?;
    (heading.name.len() < HEADING_BYTES_LIMIT).then_some(heading)
}

/// `## Name` or `== Name`.
fn marked_heading(line: &str) -> Option<Heading<'_>> {
    let (marks, name) = line.split_once(' ')?;
    let is_marked = is_run_of('#', marks) || is_run_of('=', marks);
    is_marked.then_some(Heading { level: marks.len() as u32, name })
}

fn underlined_heading<'a>(line: &'a str, below: &str) -> Option<Heading<'a>> {
    if line.is_empty() || below.len() < MIN_UNDERLINE_BYTES {
        return None;
    }
    let index = UNDERLINE_MARKS.chars().position(|mark| is_run_of(mark, below))?;
    Some(Heading { level: index as u32 + 1, name: line })
}

fn is_run_of(mark: char, text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c == mark)
}
