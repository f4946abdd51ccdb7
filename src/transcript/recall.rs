//! A call that asks Bursar for text that it left out, by a made-up path such as
//! `bursar-output/3f9a01c47be2/lines/20-80`. What the agent's tool makes of that path does not matter.

use std::sync::LazyLock;

use regex::Regex;

use super::shell_syntax::{before_here_document, inline_shell_line, simple_commands};
use crate::json::Value;

pub const RECALL_FOLDER: &str = "bursar-output";
/// In the place of an id, this asks for a list of the results that were removed.
pub const REMOVED_LIST: &str = "removed";
/// A model may try these on the path. We cannot do their work, so it is told what it can ask for.
const FILTERS: [&str; 6] = ["head", "tail", "sed", "awk", "grep", "rg"];
const HARMLESS_REDIRECTIONS: [&str; 2] = ["2>&1", "2>/dev/null"];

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
    /// The id is followed by something that we do not understand, or is given to a filter.
    Unclear,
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
        let mut last_asked = 0;
        for command in commands.iter().filter(|command| !command.text.trim().is_empty()) {
            let mut words = shlex::split(command.text).unwrap_or_default();
            words.retain(|word| !HARMLESS_REDIRECTIONS.contains(&word.as_str()));
            let known = self.list.len();
            if command.reads_pipe {
                for piped in &mut self.list[known - last_asked..] {
                    piped.wanted = Wanted::Unclear;
                }
            }
            match inline_shell_line(&words).filter(|_| may_nest) {
                Some(inner) => self.add_commands(inner, false),
                None => self.list.extend(recalls_in(&words)),
            }
            last_asked = self.list.len() - known;
            self.does_more |= last_asked == 0;
        }
    }
}

fn recalls_in(words: &[String]) -> Vec<Recall> {
    let Some((program, arguments)) = words.split_first() else { return Vec::new() };
    let writes_a_file = arguments.iter().any(|word| word.starts_with('>'));
    match program.as_str() {
        _ if writes_a_file => Vec::new(),
        "echo" | "cat" => {
            let paths: Option<Vec<Recall>> = arguments.iter().map(|word| parse(word)).collect();
            // A pattern with spaces may have come without quotes.
            let with_spaces =
                || parse(&arguments.join(" ")).filter(|recall| recall.wanted != Wanted::Unclear);
            paths.unwrap_or_else(|| Vec::from_iter(with_spaces()))
        }
        filter if FILTERS.contains(&filter) => {
            // With one operand before it, the path is the file. Otherwise it is what is searched for.
            let operands = arguments.iter().filter(|word| !word.starts_with('-')).count();
            let is_file = operands > 1 || matches!(filter, "head" | "tail");
            let recall = arguments.last().filter(|_| is_file).and_then(|path| parse(path));
            Vec::from_iter(recall.map(|recall| Recall { wanted: Wanted::Unclear, ..recall }))
        }
        _ => Vec::new(),
    }
}

/// The path may have been made absolute.
fn parse(path: &str) -> Option<Recall> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let folders = r"(?:(?:[/~.]|[A-Za-z]:)(?:.*?[/\\])??)?";
        let id = format!("(?<id>[0-9a-f]{{12}}|{REMOVED_LIST})");
        Regex::new(&format!(r"^{folders}{RECALL_FOLDER}[/\\]{id}(?<rest>[/\\:#.].*)?$"))
            .expect("valid pattern")
    });
    let parts = PATH.captures(path)?;
    let rest = parts.name("rest").map_or("", |rest| &rest.as_str()[1..]);
    Some(Recall { id: parts["id"].to_owned(), wanted: wanted_after_id(rest) })
}

/// Models write a range in all the ways that editors and web pages do.
fn wanted_after_id(rest: &str) -> Wanted {
    static LINES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:lines[/\\]|L)?(?<first>[0-9]+)(?<to>[-,:]L?(?<last>[0-9]+)?)?/?$")
            .expect("valid pattern")
    });
    if matches!(rest, "" | "txt") {
        return Wanted::ALL;
    }
    let pattern = rest.strip_prefix("grep/").or(rest.strip_prefix("grep\\"));
    if let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) {
        return Wanted::Pattern(pattern.to_owned());
    }
    let Some(range) = LINES.captures(rest) else { return Wanted::Unclear };
    let number = |digits: &str| digits.parse().unwrap_or(usize::MAX);
    let first = number(&range["first"]);
    let open_end = if range.name("to").is_some() { usize::MAX } else { first };
    let last = range.name("last").map_or(open_end, |last| number(last.as_str()));
    Wanted::Lines { first: first.max(1), last }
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
            ("cat PATH.txt 2>/dev/null", Wanted::ALL),
            ("echo PATH/lines/20,80/ 2>&1", lines(20, 80)),
            ("echo 'PATH#L20-L80'", lines(20, 80)),
            ("echo PATH/lines/1-2,8-9", Wanted::Unclear),
            ("sed -n 1,5p PATH", Wanted::Unclear),
            ("echo \"PATH/grep/a|b/c\"", Wanted::Pattern("a|b/c".into())),
            ("echo PATH/grep/nicht gefunden", Wanted::Pattern("nicht gefunden".into())),
        ];
        for (command, expected) in cases {
            assert_eq!(wanted(command), (vec![expected], false), "{command}");
        }
        assert_eq!(wanted("make; echo PATH"), (vec![Wanted::ALL], true));
        assert_eq!(wanted("echo PATH | grep x"), (vec![Wanted::Unclear], true));
        assert_eq!(wanted("echo PATH:1 PATH:9"), (vec![lines(1, 1), lines(9, 9)], false));
    }

    #[test]
    fn a_command_that_only_mentions_the_path_asks_for_nothing() {
        for command in [
            "git commit -m 'see PATH'",
            "echo see PATH",
            "echo PATH > notes.txt",
            "cat > notes.txt <<E\necho PATH\nE",
            "rm PATH",
            "rg -n PATH",
            "echo PATH/grep/x >> notes.txt",
            "cat my-PATH",
            "cat /src/my-PATH",
        ] {
            assert_eq!(wanted(command).0, [], "{command}");
        }
    }
}
