//! Sets and removes one setting in a file's text, and leaves the rest as its user wrote it.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstObject, CstRootNode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Toml,
    /// The last line for a name counts, so ours is added and the user's stays.
    Dotenv,
}

impl Format {
    /// The text that a change would overwrite.
    pub fn get(self, text: &str, key: &[String]) -> Option<String> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        let settings: Value = match self {
            Self::Json => json5::from_str(text).ok()?,
            Self::Toml => toml::from_str(text).ok()?,
            Self::Dotenv => return None,
        };
        key.iter().fold(&settings, |value, part| &value[part]).as_str().map(str::to_owned)
    }

    pub fn set(self, text: &str, key: &[String], value: &str) -> Result<String> {
        in_its_style(text, |plain| match self {
            Self::Json => edit_json(plain, key, Some(value)),
            Self::Toml => edit_toml(plain, key, Some(value)),
            Self::Dotenv => {
                let line_end = if plain.is_empty() || plain.ends_with('\n') { "" } else { "\n" };
                Ok(format!("{plain}{line_end}{}={value}\n", key[0]))
            }
        })
    }

    /// Puts `previous` back, unless the user has changed our value since.
    pub fn unset(
        self,
        text: &str,
        key: &[String],
        ours: &str,
        previous: Option<&str>,
    ) -> Result<String> {
        let is_ours = self.get(text, key).as_deref() == Some(ours);
        // Even then the text is parsed, so that a broken file is not taken to be free of our value.
        let if_ours = |edited: String, plain: &str| if is_ours { edited } else { plain.to_owned() };
        in_its_style(text, |plain| match self {
            Self::Json => Ok(if_ours(edit_json(plain, key, previous)?, plain)),
            Self::Toml => Ok(if_ours(edit_toml(plain, key, previous)?, plain)),
            Self::Dotenv => {
                let our_line = format!("{}={ours}", key[0]);
                Ok(plain.split_inclusive('\n').filter(|line| line.trim() != our_line).collect())
            }
        })
    }
}

/// Keeps the file's byte-order mark and its line ends.
fn in_its_style(text: &str, edit: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    let mark = &text[..text.len() - body.len()];
    let line_end = if body.contains("\r\n") { "\r\n" } else { "\n" };
    let edited = edit(&body.replace("\r\n", "\n"))?;
    Ok(format!("{mark}{}", edited.replace('\n', line_end)))
}

/// `None` removes the setting, and any object that this leaves empty.
fn edit_json(text: &str, key: &[String], value: Option<&str>) -> Result<String> {
    let root =
        CstRootNode::parse(text, &ParseOptions::default()).ok().context("it is not valid JSON")?;
    edit_object(&root.object_value_or_set(), key, value);
    Ok(root.to_string())
}

fn edit_object(object: &CstObject, key: &[String], value: Option<&str>) {
    let [name, deeper @ ..] = key else { return };
    if !deeper.is_empty() {
        let inner = object.object_value_or_set(name);
        edit_object(&inner, deeper, value);
        if !inner.properties().is_empty() {
            return;
        }
    }
    match (object.get(name), value) {
        (Some(member), Some(value)) => member.set_value(value.into()),
        (None, Some(value)) => drop(object.append(name, value.into())),
        (Some(member), None) => member.remove(),
        (None, None) => {}
    }
}

fn edit_toml(text: &str, key: &[String], value: Option<&str>) -> Result<String> {
    let mut document: DocumentMut = text.parse().ok().context("it is not valid TOML")?;
    let (name, tables) = key.split_last().context("a setting has a name")?;
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for part in tables {
        let mut empty = Table::new();
        empty.set_implicit(true);
        let inner = table.entry(part).or_insert(Item::Table(empty)).as_table_like_mut();
        table = inner.with_context(|| format!("{part} is not a table"))?;
    }
    match (table.get_mut(name).and_then(Item::as_value_mut), value) {
        (Some(old), Some(value)) => {
            let comments = old.decor().clone();
            *old = value.into();
            *old.decor_mut() = comments;
        }
        (None, Some(value)) => drop(table.insert(name, toml_edit::value(value))),
        (_, None) => drop(table.remove(name)),
    }
    Ok(document.to_string())
}
