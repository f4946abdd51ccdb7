//! The user's rules for output that is never trimmed or cleared. In each, `*` stands for anything.

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

/// A command line is taken apart at these too, so that a rule finds a command inside another.
const SHELL_MARKS: &str = ";&|()<>`'\"=";

/// A rule as it was written, and the patterns that it comes to.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
struct Rule {
    written: String,
    #[serde(skip)]
    patterns: Vec<GlobMatcher>,
}

impl Rule {
    fn new(written: &str, patterns: Vec<String>) -> Result<Self, String> {
        if patterns.is_empty() || written.trim().is_empty() {
            return Err("a rule is empty; give a tool, a command or a path, or remove it".into());
        }
        let compile = |pattern: &String| {
            let glob =
                GlobBuilder::new(pattern).case_insensitive(true).backslash_escape(false).build();
            let glob = glob.map_err(|error| {
                format!(
                    "{written:?} is no pattern ({}); write a bracket as [[] or [{{]",
                    error.kind()
                )
            })?;
            Ok(glob.compile_matcher())
        };
        let patterns = patterns.iter().map(compile).collect::<Result<_, String>>()?;
        Ok(Self { written: written.to_owned(), patterns })
    }

    fn any_matches(&self, text: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.is_match(text))
    }
}

/// A tool's name.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct ToolRule(Rule);

impl TryFrom<String> for ToolRule {
    type Error = String;
    fn try_from(name: String) -> Result<Self, String> {
        Rule::new(&name, vec![name.trim().to_owned()]).map(Self)
    }
}

impl ToolRule {
    pub fn matches(&self, tool: &str) -> bool {
        self.0.any_matches(tool)
    }
}

/// Words that a command line has in this order, with any others between them.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct CommandRule(Rule);

impl TryFrom<String> for CommandRule {
    type Error = String;
    fn try_from(command: String) -> Result<Self, String> {
        // The word may come with any folder before it.
        let pattern =
            |word: &str| format!("**/{}", word.trim_start_matches("./").trim_start_matches('/'));
        // People copy these rules from Claude Code's permissions, as `Bash(npm test:*)`.
        let bare = command.trim().trim_start_matches("Bash(").replace(":*", "*");
        // A `*` by itself must not demand one more word.
        let words = words_of(&bare).filter(|word| *word != "*" || bare == "*");
        Rule::new(&command, words.map(pattern).collect()).map(Self)
    }
}

impl CommandRule {
    pub fn matches(&self, command: &str) -> bool {
        let mut words = words_of(command);
        self.0.patterns.iter().all(|pattern| words.any(|word| pattern.is_match(word)))
    }
}

/// A file, or a folder with all in it. One that is not absolute is found at any depth.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct PathRule(Rule);

impl TryFrom<String> for PathRule {
    type Error = String;
    fn try_from(written: String) -> Result<Self, String> {
        let path = written.trim().replace('\\', "/");
        let path = path.trim_end_matches("/**").trim_end_matches('/');
        let path = path.trim_start_matches("./").trim_start_matches("~/");
        let any_folder = if path.starts_with('/') { "" } else { "**/" };
        let patterns = vec![format!("{any_folder}{path}"), format!("{any_folder}{path}/**")];
        Rule::new(&written, patterns).map(Self)
    }
}

impl PathRule {
    pub fn matches(&self, path: &str) -> bool {
        self.0.any_matches(path.replace('\\', "/").trim_end_matches('/'))
    }

    pub fn is_named_in(&self, command: &str) -> bool {
        let words = shlex::split(command).unwrap_or_default();
        words.iter().map(String::as_str).chain(words_of(command)).any(|word| self.matches(word))
    }
}

fn words_of(command: &str) -> impl Iterator<Item = &str> {
    let separates = |character: char| character.is_whitespace() || SHELL_MARKS.contains(character);
    command.split(separates).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_rule_goes_by_words_wherever_the_command_stands() {
        let cases = [
            ("terraform plan", "cd infra && terraform -chdir=eu plan -out x", true),
            ("terraform plan *", "bash -lc '/usr/bin/terraform plan'", true),
            ("./deploy.sh", "sudo scripts/deploy.sh|tee log", true),
            ("npm run test:*", "npm run test:e2e", true),
            ("terraform plan", "terraform apply saved.plan", false),
            ("Bash(pytest:*)", "pytest -x", true),
            ("*", "make", true),
            ("make", "cmake --build .", false),
        ];
        for (rule, command, expected) in cases {
            let rule = CommandRule::try_from(rule.to_owned()).unwrap();
            assert_eq!(rule.matches(command), expected, "{command}");
        }
    }

    #[test]
    fn a_path_rule_covers_a_folder_and_is_found_at_any_depth() {
        let cases = [
            ("logs/", "./report /srv/shop/logs/a/b.txt", true),
            ("./logs/**", "ls logs/", true),
            ("*.sql", "./migrate --file=db/1.sql", true),
            ("my notes", "ls 'my notes/a'", true),
            (r"logs\app", r"dir 'C:\shop\logs\app\a.txt'", true),
            ("/srv/shop", "ls /srv/shop/a", true),
            ("/srv/shop", "ls /mnt/srv/shop", false),
            ("logs", "ls catalogs", false),
        ];
        for (rule, command, expected) in cases {
            let rule = PathRule::try_from(rule.to_owned()).unwrap();
            assert_eq!(rule.is_named_in(command), expected, "{command}");
        }
    }
}
