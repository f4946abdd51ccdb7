//! A source file's structure, from tree-sitter.

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

use super::definitions::{IMPL_BLOCK, definition};
use super::structure::{Scope, Structure};
use super::types::{Definition, MAX_BYTES, Role};

/// A file that takes longer, or nests deeper, is cut by size.
const PARSE_LIMIT: Duration = Duration::from_secs(2);
const MAX_DEPTH: u32 = 40;

pub fn structure(language: &Language, text: &str) -> Option<Structure> {
    let tree = parse(language, text)?;
    let mut structure = Structure::default();
    visit_children(tree.root_node(), text, 0, None, &mut structure);
    if tree.root_node().has_error() {
        add_missed_types(text, &mut structure);
    }
    structure.scopes.sort_by_key(|scope| scope.lines.start);
    Some(structure)
}

fn parse(language: &Language, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    let start = Instant::now();
    parser.set_language(language).ok()?;
    let mut stop_if_late = |_: &ParseState| {
        if start.elapsed() > PARSE_LIMIT {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut stop_if_late);
    parser.parse_with_options(
        &mut |offset, _| text.as_bytes().get(offset..).unwrap_or_default(),
        None,
        Some(options),
    )
}

/// Adds a cut before each child that starts a line, and then what the child holds.
fn visit_children(
    node: Node,
    text: &str,
    depth: u32,
    within: Option<Role>,
    structure: &mut Structure,
) {
    let mut preamble_start: Option<usize> = None;
    let mut previous_end: Option<usize> = None;
    for child in node.named_children(&mut node.walk()) {
        let row = child.start_position().row;
        let follows_directly = previous_end.is_some_and(|end| end + 1 >= row);
        let first_row = match preamble_start.take() {
            Some(start) if follows_directly => start,
            _ => row,
        };
        let starts_line = row > previous_end.unwrap_or(node.start_position().row);
        previous_end = Some(last_row(child));
        if is_preamble(child) {
            preamble_start = Some(first_row);
            continue;
        }
        if starts_line {
            structure.cuts.entry(first_row).or_insert(depth);
        }
        visit(child, text, depth, within, structure);
    }
}

/// Adds what a node defines, and enters it if it may hold definitions or is too large for a chunk.
fn visit(node: Node, text: &str, depth: u32, within: Option<Role>, structure: &mut Structure) {
    let defined = definition(node, text, within);
    let role = defined.as_ref().map(|defined| defined.role);
    if let Some(Definition { name, role }) = defined {
        let lines = node.start_position().row..node.end_position().row + 1;
        structure.scopes.push(Scope { lines, name, role: Some(role) });
    }

    let is_impl_block = node.kind() == IMPL_BLOCK;
    let children_within = match role {
        _ if is_impl_block => Some(Role::Type),
        None | Some(Role::Value) => within,
        Some(_) => role,
    };
    let in_function = children_within.is_some_and(Role::is_callable);
    let is_variable = role == Some(Role::Value) && !is_impl_block;
    let holds_definitions = !in_function && !is_variable;
    let is_worth_entering = holds_definitions || node.byte_range().len() > MAX_BYTES;
    if depth < MAX_DEPTH && is_worth_entering {
        visit_children(node, text, depth + 1, children_within, structure);
    }
}

/// Comments and attributes go with what follows them.
fn is_preamble(node: Node) -> bool {
    let kind = node.kind();
    ["comment", "attribute", "decorator", "annotation"].iter().any(|word| kind.contains(word))
}

/// A node that ends with a line break has nothing on the row after it.
fn last_row(node: Node) -> usize {
    let end = node.end_position();
    let ends_with_break = end.column == 0 && end.row > node.start_position().row;
    if ends_with_break { end.row - 1 } else { end.row }
}

/// Macros make C and C++ unparsable at times. Their types can still be told by their first line.
fn add_missed_types(text: &str, structure: &mut Structure) {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| {
        let keyword = r"^\s*(?:class|struct|enum(?: class)?)";
        let export_macro = r"(?:[A-Z_]{4,} )?";
        let after_name = r"\s*(?:final\s*)?(?:$|:[^:]|\{|//)";
        Regex::new(&format!(r"{keyword} {export_macro}(?<name>\w+){after_name}"))
            .expect("valid pattern")
    });
    for (row, line) in text.lines().enumerate() {
        let Some(found) = TYPE.captures(line) else { continue };
        let is_known = structure
            .scopes
            .iter()
            .any(|scope| scope.lines.start == row && scope.role == Some(Role::Type));
        if !is_known {
            structure.scopes.push(Scope {
                lines: row..row + 1,
                name: found["name"].to_owned(),
                role: Some(Role::Type),
            });
        }
    }
}
