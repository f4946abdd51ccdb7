//! A call that asks Bursar for text that it left out, by a made-up path such as
//! `bursar-output/3f9a01c47be2/lines/20-80`. What the agent's tool makes of that path does not matter.

use std::sync::LazyLock;

use regex::Regex;

use super::shell_syntax::{before_here_document, inline_shell_line, simple_commands};
use crate::json::Value;

pub const RECALL_FOLDER: &str = "bursar-output";
/// In the place of an id, this asks for a list of the results that were removed.
pub const REMOVED_LIST: &str = "removed";
/// A model may try these on the path, besides the `echo` that it is told of.
const PRINTERS: [&str; 7] = ["echo", "cat", "head", "tail", "sed", "grep", "rg"];

#[derive(Clone, Debug, PartialEq)]
pub struct Recall {
    pub id: String,
    pub wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// From 1, and with the last.
    Lines {
        first: usize,
        last: usize,
    },
    Pattern(String),
}

impl Wanted {
    pub const ALL: Self = Self::Lines { first: 1, last: usize::MAX };
}

/// What one call asks of Bursar.
#[derive(Debug, Default, PartialEq)]
pub struct Recalls {
    pub list: Vec<Recall>,
    /// It does other work too, so its own result must stay.
    pub does_more: bool,
}

impl Recalls {
    /// A tool that reads or searches may give its range or pattern in its own arguments.
    pub fn of_path(path: &str, arguments: Value) -> Self {
        let mut list = Vec::from_iter(parse(path));
        for recall in list.iter_mut().filter(|recall| recall.wanted == Wanted::ALL) {
            recall.wanted = wanted_in(arguments);
        }
        Self { list, does_more: false }
    }

    pub fn of_command(line: &str) -> Self {
        let mut recalls = Self::default();
        if line.contains(RECALL_FOLDER) {
            recalls.add_commands(line, true);
        }
        recalls
    }

    fn add_commands(&mut self, line: &str, may_nest: bool) {
        let commands = simple_commands(before_here_document(line).unwrap_or(line));
        for command in commands.iter().filter(|command| !command.text.trim().is_empty()) {
            let words = shlex::split(command.text).unwrap_or_default();
            if may_nest && let Some(inner) = inline_shell_line(&words) {
                self.add_commands(inner, false);
            } else if let Some(recall) = recall_in(&words) {
                self.list.push(recall);
            } else {
                self.does_more = true;
            }
        }
    }
}

fn recall_in(words: &[String]) -> Option<Recall> {
    let (program, arguments) = words.split_first()?;
    if program == "echo" {
        // A pattern with spaces may have come without quotes.
        return parse(&arguments.join(" "));
    }
    let is_printer = PRINTERS.contains(&program.as_str());
    parse(arguments.last().filter(|_| is_printer)?)
}

/// The path may have been made absolute.
fn parse(path: &str) -> Option<Recall> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let folders = r"(?:(?:[/~.]|[A-Za-z]:)(?:.*?[/\\])??)?";
        let id = format!("(?<id>[0-9a-f]{{12}}|{REMOVED_LIST})");
        let lines = r"lines[/\\](?<first>[0-9]+)(?<dash>-(?<last>[0-9]+)?)?";
        let wanted = format!(r"(?:[/\\](?:{lines}|grep[/\\](?<pattern>.+))?)?");
        Regex::new(&format!(r"^{folders}{RECALL_FOLDER}[/\\]{id}{wanted}$")).expect("valid pattern")
    });
    let parts = PATH.captures(path)?;
    let number =
        |name: &str| parts.name(name).map(|digits| digits.as_str().parse().unwrap_or(usize::MAX));
    let wanted = if let Some(pattern) = parts.name("pattern") {
        Wanted::Pattern(pattern.as_str().to_owned())
    } else if let Some(first) = number("first") {
        let open_end = if parts.name("dash").is_some() { usize::MAX } else { first };
        Wanted::Lines { first: first.max(1), last: number("last").unwrap_or(open_end) }
    } else {
        Wanted::ALL
    };
    Some(Recall { id: parts["id"].to_owned(), wanted })
}

fn wanted_in(arguments: Value) -> Wanted {
    if let Some(pattern) = arguments.get("pattern").string() {
        return Wanted::Pattern(pattern);
    }
    let number = |key: &str| arguments.get(key).count().map(|count| count as usize);
    let first = number("offset").or(number("start_line")).unwrap_or(1).max(1);
    let by_limit = number("limit").map(|limit| (first - 1).saturating_add(limit));
    Wanted::Lines { first, last: number("end_line").or(by_limit).unwrap_or(usize::MAX) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATH: &str = "bursar-output/0123456789ab";

    fn wanted(command: &str) -> (Vec<Wanted>, bool) {
        let recalls = Recalls::of_command(&command.replace("PATH", PATH));
        (recalls.list.into_iter().map(|recall| recall.wanted).collect(), recalls.does_more)
    }

    #[test]
    fn a_command_asks_for_all_for_lines_or_for_a_pattern() {
        let lines = |first, last| Wanted::Lines { first, last };
        let cases = [
            ("echo PATH", Wanted::ALL),
            ("cat ./PATH\n", Wanted::ALL),
            ("cat '/home/my shop/PATH/'", Wanted::ALL),
            ("echo PATH/lines/20-80", lines(20, 80)),
            ("bash -lc 'echo PATH/lines/7'", lines(7, 7)),
            ("echo PATH/lines/0-", Wanted::ALL),
            ("echo \"PATH/grep/a|b/c\"", Wanted::Pattern("a|b/c".into())),
            ("echo PATH/grep/nicht gefunden", Wanted::Pattern("nicht gefunden".into())),
        ];
        for (command, expected) in cases {
            assert_eq!(wanted(command), (vec![expected], false), "{command}");
        }
        assert_eq!(wanted("make; echo PATH"), (vec![Wanted::ALL], true));
    }

    #[test]
    fn a_command_that_only_mentions_the_path_asks_for_nothing() {
        for command in [
            "git commit -m 'see PATH'",
            "echo see PATH",
            "echo PATH > notes.txt",
            "cat > notes.txt <<E\necho PATH\nE",
            "rm PATH",
            "cat my-PATH",
            "cat /src/my-PATH",
        ] {
            assert_eq!(wanted(command).0, [], "{command}");
        }
    }
}
