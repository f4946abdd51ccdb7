//! Narrows a search by path and language.

use regex::Regex;

use crate::build::Catalogue;
use crate::chunk::extensions_of;

/// A file must fit one of the paths and one of the languages, where any are given.
#[derive(Clone, Default, clap::Args)]
pub struct Filter {
    /// A file or a folder from the root, in which `*` stands for any text
    #[arg(long = "path")]
    pub paths: Vec<String>,
    #[arg(long = "language")]
    pub languages: Vec<String>,
}

impl Filter {
    /// Regular expressions, all of which a path must match.
    fn patterns(&self) -> Vec<String> {
        let of_path = |path: &String| {
            let path = path.trim().trim_start_matches("./").trim_end_matches('/');
            let path = if ["", "."].contains(&path) { "*" } else { path };
            regex::escape(path).replace(r"\*\*/", "(.*/)?").replace(r"\*", ".*")
        };
        let of_language = |language: &String| {
            let language = language.trim().to_lowercase();
            Vec::from_iter(extensions_of(&language).into_iter().map(regex::escape)).join("|")
        };
        let mut patterns = Vec::new();
        if !self.paths.is_empty() {
            patterns.push(format!(
                "^({})(/|$)",
                Vec::from_iter(self.paths.iter().map(of_path)).join("|")
            ));
        }
        if !self.languages.is_empty() {
            patterns.push(format!(
                r"\.({})$",
                Vec::from_iter(self.languages.iter().map(of_language)).join("|")
            ));
        }
        patterns
    }

    /// For LanceDB. `None` if all files pass.
    pub fn condition(&self) -> Option<String> {
        let condition =
            |pattern: String| format!("regexp_like(path, {})", crate::store::quoted(&pattern));
        let conditions = Vec::from_iter(self.patterns().into_iter().map(condition));
        (!conditions.is_empty()).then(|| conditions.join(" AND "))
    }

    /// Why no file passes, if none does.
    pub fn fault(&self, catalogue: &Catalogue) -> Option<String> {
        if !self.excludes_all(catalogue) {
            return None;
        }
        let paths = self.paths.join(" or ");
        let languages = self.languages.join(" or ");
        let by_path = Self { paths: self.paths.clone(), ..Self::default() };
        Some(if by_path.excludes_all(catalogue) {
            format!("no indexed file lies at {paths}; give the whole path, or put * before a name")
        } else if self.paths.is_empty() {
            format!("no indexed file has the language or extension {languages}")
        } else {
            format!("no indexed file at {paths} has the language or extension {languages}")
        })
    }

    fn excludes_all(&self, catalogue: &Catalogue) -> bool {
        let patterns =
            Vec::from_iter(self.patterns().iter().filter_map(|pattern| Regex::new(pattern).ok()));
        let passes = |path: &str| patterns.iter().all(|pattern| pattern.is_match(path));
        !patterns.is_empty() && !catalogue.indexed().any(|(path, _)| passes(path))
    }
}
