//! A source file's structure, from tree-sitter. The grammars name their nodes alike enough for one set of rules.

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser};

use super::{MAX_BYTES, Role, Scope, Structure};

/// A file that takes longer, or nests deeper, is cut by size.
const PARSE_LIMIT: Duration = Duration::from_secs(2);
const MAX_DEPTH: u32 = 40;

pub(super) fn structure(language: &Language, text: &str) -> Option<Structure> {
    let (mut parser, start) = (Parser::new(), Instant::now());
    parser.set_language(language).ok()?;
    let mut is_due = |_: &ParseState| {
        if start.elapsed() > PARSE_LIMIT {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut is_due);
    let tree = parser.parse_with_options(
        &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
        None,
        Some(options),
    )?;
    let mut structure = Structure::default();
    visit(tree.root_node(), text, 0, None, &mut structure);
    if tree.root_node().has_error() {
        add_missed_types(text, &mut structure);
    }
    structure.scopes.sort_by_key(|scope| scope.lines.start);
    Some(structure)
}

fn visit(node: Node, text: &str, depth: u32, within: Option<Role>, structure: &mut Structure) {
    let (mut lead, mut last_row): (Option<usize>, Option<usize>) = (None, None);
    for child in node.named_children(&mut node.walk()) {
        let (row, kind) = (child.start_position().row, child.kind());
        // Comments and attributes go with what follows them.
        let first_row =
            lead.take().filter(|_| last_row.is_some_and(|last| last + 1 >= row)).unwrap_or(row);
        let starts_line = last_row.map_or(row > node.start_position().row, |last| last < row);
        last_row = Some(
            child.end_position().row
                - usize::from(child.end_position().column == 0 && child.end_position().row > row),
        );
        if ["comment", "attribute", "decorator", "annotation"]
            .iter()
            .any(|word| kind.contains(word))
        {
            lead = Some(first_row);
            continue;
        }
        if starts_line {
            structure.cuts.entry(first_row).or_insert(depth);
        }
        let is_local = matches!(within, Some(Role::Function | Role::Method));
        let defined =
            definition(child, text, within).filter(|(_, role)| !is_local || *role != Role::Value);
        let role = defined.as_ref().map(|(_, role)| *role);
        if let Some((name, role)) = defined {
            structure.scopes.push(Scope {
                lines: row..child.end_position().row + 1,
                name: name.to_owned(),
                role: Some(role),
            });
        }
        let inner = if kind == "impl_item" {
            Some(Role::Type)
        } else {
            role.filter(|role| *role != Role::Value).or(within)
        };
        let holds_definitions = !matches!(inner, Some(Role::Function | Role::Method))
            && (role != Some(Role::Value) || kind == "impl_item");
        if depth < MAX_DEPTH && (holds_definitions || child.byte_range().len() > MAX_BYTES) {
            visit(child, text, depth + 1, inner, structure);
        }
    }
}

fn definition<'a>(node: Node, text: &'a str, within: Option<Role>) -> Option<(&'a str, Role)> {
    let (kind, field) = (node.kind(), |name: &str| node.child_by_field_name(name));
    let callable =
        if within.is_some() || kind.contains("method") { Role::Method } else { Role::Function };
    let is_callable = |value: Node| value.kind().contains("function") || value.kind() == "lambda";
    let role = match kind {
        "class" | "module" | "type_spec" | "type_alias" | "type_item" | "type_definition"
        | "alias_declaration" | "struct_item" | "enum_item" | "trait_item" => Role::Type,
        "class_specifier" | "struct_specifier" | "enum_specifier" | "union_specifier" => {
            field("body").map(|_| Role::Type)?
        }
        "method"
        | "singleton_method"
        | "function_item"
        | "function_signature_item"
        | "macro_definition"
        | "preproc_function_def" => callable,
        "variable_declarator" | "assignment_expression"
            if field("value").or(field("right")).is_some_and(is_callable) =>
        {
            callable
        }
        "variable_declarator"
        | "const_item"
        | "static_item"
        | "const_spec"
        | "var_spec"
        | "impl_item"
        | "preproc_def" => Role::Value,
        "assignment" if within.is_none() => Role::Value,
        _ => match kind
            .rsplit_once('_')
            .filter(|(_, ending)| matches!(*ending, "declaration" | "definition"))?
            .0
            .rsplit('_')
            .next()?
        {
            "class" | "interface" | "enum" | "struct" | "record" | "trait" | "protocol"
            | "object" | "alias" | "typealias" => Role::Type,
            "function" | "method" => callable,
            _ => return None,
        },
    };
    let mut name = field("name")
        .or(field("declarator"))
        .or(field("left"))
        .or(field("type").filter(|_| kind == "impl_item"))?;
    while let Some(inner) = ["declarator", "name", "property", "type"]
        .iter()
        .find_map(|part| name.child_by_field_name(part))
    {
        name = inner;
    }
    let name = text.get(name.byte_range())?;
    (name.len() <= 100
        && !name.is_empty()
        && name.chars().all(|c| c.is_alphanumeric() || "_$?!".contains(c)))
    .then_some((name, role))
}

/// Macros make C and C++ unparsable at times. Their types can still be told by their first line.
fn add_missed_types(text: &str, structure: &mut Structure) {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(?:class|struct|enum(?: class)?) (?:[A-Z_]{4,} )?(\w+)\s*(?:final\s*)?(?:$|:[^:]|\{|//)").expect("valid pattern")
    });
    for (row, found) in
        text.lines().enumerate().filter_map(|(row, line)| Some((row, TYPE.captures(line)?)))
    {
        if !structure
            .scopes
            .iter()
            .any(|scope| scope.lines.start == row && scope.role == Some(Role::Type))
        {
            structure.scopes.push(Scope {
                lines: row..row + 1,
                name: found[1].to_owned(),
                role: Some(Role::Type),
            });
        }
    }
}
