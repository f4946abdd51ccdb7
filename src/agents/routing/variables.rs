//! Environment variables, as the process and then an agent's files set them.

use std::collections::BTreeMap;

pub const ENVIRONMENT: &str = "the environment";

/// One of this process's own. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[derive(Clone)]
struct Assignment {
    value: String,
    /// `None` for the environment itself.
    origin: Option<String>,
}

#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, Assignment>);

impl Variables {
    pub fn of_process() -> Self {
        let mut variables = Self::default();
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                variables.export(name, value);
            }
        }
        variables
    }

    pub fn export(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), Assignment { value: value.to_owned(), origin: None });
    }

    /// `origin` is a file or a flag.
    pub fn set(&mut self, name: &str, value: &str, origin: &str) {
        let origin = Some(origin.to_owned());
        self.0.insert(name.to_owned(), Assignment { value: value.to_owned(), origin });
    }

    /// Even if it is empty.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|assignment| assignment.value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.raw(name).filter(|value| !value.trim().is_empty())
    }

    pub fn first_of(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub fn is_on(&self, name: &str) -> bool {
        let value = self.get(name).unwrap_or_default().trim().to_lowercase();
        ["1", "true", "yes", "on"].contains(&value.as_str())
    }

    pub fn origin(&self, name: &str) -> &str {
        self.0.get(name).and_then(|assignment| assignment.origin.as_deref()).unwrap_or(ENVIRONMENT)
    }

    /// Whether a file or a flag has set it.
    pub fn is_from_settings(&self, name: &str) -> bool {
        self.origin(name) != ENVIRONMENT
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, assignment)| (name.as_str(), assignment.value.as_str()))
    }
}
