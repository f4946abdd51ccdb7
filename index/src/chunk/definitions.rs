//! What a syntax node defines. The grammars name their nodes alike enough for one set of rules.

use tree_sitter::Node;

use super::types::{Definition, Role};

/// Rust's `impl` block. It counts as a value, but holds methods as a type does.
pub const IMPL_BLOCK: &str = "impl_item";
const MAX_NAME_BYTES: usize = 100;

/// `within` is the role of the nearest type or function around the node.
pub fn definition(node: Node, text: &str, within: Option<Role>) -> Option<Definition> {
    let role = role_of(node, within)?;
    let is_local_variable = role == Role::Value && within.is_some_and(Role::is_callable);
    if is_local_variable {
        return None;
    }
    let name = text.get(name_node(node)?.byte_range())?;
    is_plain_name(name).then(|| Definition { name: name.to_owned(), role })
}

fn role_of(node: Node, within: Option<Role>) -> Option<Role> {
    let kind = node.kind();
    let is_method = within.is_some() || kind.contains("method");
    let callable = if is_method { Role::Method } else { Role::Function };
    match kind {
        "class" | "module" | "type_spec" | "type_alias" | "type_item" | "type_definition"
        | "alias_declaration" | "struct_item" | "enum_item" | "trait_item" => Some(Role::Type),
        // Without a body, these only mention a type.
        "class_specifier" | "struct_specifier" | "enum_specifier" | "union_specifier" => {
            node.child_by_field_name("body").is_some().then_some(Role::Type)
        }
        "method"
        | "singleton_method"
        | "function_item"
        | "function_signature_item"
        | "macro_definition"
        | "preproc_function_def" => Some(callable),
        "variable_declarator" | "assignment_expression" if assigns_function(node) => Some(callable),
        "variable_declarator"
        | "const_item"
        | "static_item"
        | "const_spec"
        | "var_spec"
        | IMPL_BLOCK
        | "preproc_def" => Some(Role::Value),
        "assignment" if within.is_none() => Some(Role::Value),
        _ => match declared_thing(kind)? {
            "class" | "interface" | "enum" | "struct" | "record" | "trait" | "protocol"
            | "object" | "alias" | "typealias" => Some(Role::Type),
            "function" | "method" => Some(callable),
            _ => None,
        },
    }
}

fn assigns_function(node: Node) -> bool {
    first_field(node, &["value", "right"])
        .is_some_and(|value| value.kind().contains("function") || value.kind() == "lambda")
}

/// `class` for a kind such as `abstract_class_declaration` or `class_definition`.
fn declared_thing(kind: &str) -> Option<&str> {
    let front = kind.strip_suffix("_declaration").or_else(|| kind.strip_suffix("_definition"))?;
    front.rsplit('_').next()
}

/// The bare name, inside any pointers, parameters and qualifiers.
fn name_node(node: Node) -> Option<Node> {
    let mut name = match first_field(node, &["name", "declarator", "left"]) {
        Some(name) => name,
        None if node.kind() == IMPL_BLOCK => node.child_by_field_name("type")?,
        None => return None,
    };
    while let Some(inner) = first_field(name, &["declarator", "name", "property", "type"]) {
        name = inner;
    }
    Some(name)
}

fn first_field<'tree>(node: Node<'tree>, fields: &[&str]) -> Option<Node<'tree>> {
    fields.iter().find_map(|field| node.child_by_field_name(field))
}

fn is_plain_name(name: &str) -> bool {
    let is_name_character = |c: char| c.is_alphanumeric() || "_$?!".contains(c);
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_name_character)
}
