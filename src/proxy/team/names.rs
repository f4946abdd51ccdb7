//! The name that a project has in the team, which is the same in each of its checkouts.

use std::collections::HashMap;
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::agents::Project;
use crate::time::{self, MINUTE, Millis};

const MAX_REMEMBERED: usize = 1024;

struct Known {
    root: PathBuf,
    name: String,
    read_at: Millis,
}

/// By the project's name on this machine.
#[derive(Default)]
pub struct ProjectNames(Mutex<HashMap<String, Known>>);

impl ProjectNames {
    /// A call with no checkout of that name is taken to be from the last that had it.
    pub fn in_team<'a>(
        &self,
        project: &str,
        mut checkouts: impl Iterator<Item = &'a Project>,
    ) -> String {
        let mut known = self.0.lock();
        let Some(checkout) = checkouts.find(|checkout| checkout.name == project) else {
            return known.get(project).map_or(project, |known| &known.name).to_owned();
        };
        let now = time::now();
        let is_current =
            |known: &&Known| known.root == checkout.root && (now - known.read_at).abs() < MINUTE;
        if let Some(known) = known.get(project).filter(is_current) {
            return known.name.clone();
        }
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        let name = checkout.name_in_team();
        known.insert(
            project.to_owned(),
            Known { root: checkout.root.clone(), name: name.clone(), read_at: now },
        );
        name
    }
}
