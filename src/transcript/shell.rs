//! What a shell command line will print. Doubt goes to the side that leaves output whole.

use super::intent::{Intent, Judgement, is_instruction_file};
use super::shell_syntax::{
    SimpleCommand, before_here_document, inline_shell_line, simple_commands, without_substitutions,
};

/// Programs that print a file.
const READERS: [&str; 21] = [
    "cat",
    "read",
    "zcat",
    "paste",
    "cut",
    "column",
    "strings",
    "sed",
    "head",
    "tail",
    "nl",
    "less",
    "more",
    "bat",
    "awk",
    "jq",
    "yq",
    "tac",
    "xxd",
    "od",
    "Get-Content",
];
/// Commands that print little or nothing.
const SILENT: [&str; 24] = [
    "cd", "pushd", "popd", "export", "set", "source", ".", "echo", "printf", "true", "false",
    "sleep", "pwd", "wc", "for", "done", "fi", "[", "[[", "test", "mkdir", "rm", "exit", "#",
];
/// Words that may stand before the program.
const WRAPPERS: [&str; 17] = [
    "do", "then", "else", "if", "while", "!", "{", "}", "sudo", "env", "time", "timeout", "nice",
    "nohup", "command", "exec", "rtk",
];
const SEARCHERS: [&str; 5] = ["grep", "rg", "egrep", "ag", "ack"];
const CONTEXT_FLAGS: [&str; 5] = ["-A", "-B", "-C", "--context", "--after"];
const DIFF_SUBCOMMANDS: [&str; 6] = ["diff", "show", "blame", "cat-file", "format-patch", "view"];
/// Programs and subcommands that print a document or a query's result, wherever they stand in a command.
const DOCUMENT_WORDS: [&str; 31] = [
    "psql",
    "mysql",
    "mariadb",
    "sqlite3",
    "duckdb",
    "mongo",
    "mongosh",
    "redis-cli",
    "sqlcmd",
    "clickhouse-client",
    "bq",
    "cqlsh",
    "pg_dump",
    "mysqldump",
    "dbshell",
    "query",
    "sql",
    "man",
    "help",
    "--help",
    "pandoc",
    "pdftotext",
    "template",
    "render",
    "kustomize",
    "describe",
    "inspect",
    "explain",
    "dump",
    "export",
    "print",
];
/// A command that is given such a file may print it.
const DOCUMENT_EXTENSIONS: [&str; 12] =
    ["json", "jsonl", "yaml", "yml", "toml", "xml", "csv", "tsv", "sql", "md", "rst", "txt"];
const TEST_WORDS: [&str; 12] = [
    "test", "tests", "pytest", "unittest", "nextest", "vitest", "ctest", "phpunit", "jest",
    "mocha", "rspec", "tox",
];
const BUILDERS: [&str; 11] =
    ["make", "tsc", "gcc", "cmake", "ninja", "mvn", "gradle", "gradlew", "eslint", "ruff", "mypy"];
const BUILD_SUBCOMMANDS: [&str; 8] =
    ["build", "check", "clippy", "install", "compile", "lint", "typecheck", "vet"];
const GIT_LISTINGS: [&str; 8] =
    ["ls-files", "ls-tree", "status", "branch", "tag", "log", "reflog", "clean"];
/// Subcommands that say little without the word after them.
const GROUP_SUBCOMMANDS: [&str; 3] = ["run", "pr", "compose"];

const MAX_NESTING: u32 = 4;
/// A test run shows within this many words.
const MAX_TEST_WORDS: usize = 4;
const MAX_SUBCOMMANDS: usize = 2;
const MAX_SUBCOMMAND_BYTES: usize = 16;

pub fn classify(line: &str) -> Judgement {
    classify_nested(line, 0)
}

pub fn matches_every_line(pattern: &str) -> bool {
    matches!(pattern, "." | "^" | ".*" | "$" | "^.*$")
}

fn classify_nested(line: &str, depth: u32) -> Judgement {
    let before_document = before_here_document(line);
    let (outer, substitutions) = without_substitutions(before_document.unwrap_or(line));
    let mut judgement = simple_commands(&outer)
        .into_iter()
        .filter_map(|command| classify_simple(command, depth))
        .reduce(needs_more_care)
        .unwrap_or(Judgement::without_subject(Intent::Unclear));

    // What a substitution reads may be printed later, but names no part of the output.
    let reads = |inner: &&str| classify_nested(inner, depth + 1).intent > Intent::Unclear;
    let substitution_reads = depth < MAX_NESTING && substitutions.iter().any(reads);
    if before_document.is_some() || substitution_reads {
        judgement.intent = judgement.intent.max(Intent::Unclear);
    }
    judgement
}

fn needs_more_care(earlier: Judgement, later: Judgement) -> Judgement {
    let least = earlier.intent.min(later.intent);
    let is_later = later.intent > earlier.intent || is_instruction_file(&later.subject);
    let mut judgement = if is_later { later } else { earlier };
    // The names that a listing or a search is run for would pass for routine in a log.
    if least <= Intent::Search && judgement.intent > Intent::Search {
        judgement.intent = judgement.intent.max(Intent::Unclear);
    }
    judgement
}

/// `None` if the command adds nothing of its own to the output.
fn classify_simple(command: SimpleCommand, depth: u32) -> Option<Judgement> {
    if depth >= MAX_NESTING {
        return Some(Judgement::without_subject(Intent::Unclear));
    }
    let Some(words) = shlex::split(command.text) else {
        return Some(Judgement::without_subject(Intent::Unclear));
    };
    let words: Vec<&str> =
        words.iter().map(String::as_str).skip_while(|word| is_prefix(word)).collect();
    let invocation = Invocation::new(command.text, &words)?;
    let program = invocation.program;

    if matches!(program, "echo" | "printf") && command.text.contains("$(") {
        return Some(invocation.about_program(Intent::Unclear));
    }
    if SILENT.contains(&program) {
        return None;
    }
    if let Some(line) = inline_shell_line(&words) {
        return Some(classify_nested(line, depth + 1));
    }
    // A filter shows part of what the command before it printed.
    let is_filter = program != "xargs" && !DOCUMENT_WORDS.contains(&program);
    if command.reads_pipe && is_filter {
        return None;
    }
    if invocation.edits() {
        return Some(invocation.about_program(Intent::Edit));
    }
    if READERS.contains(&program) {
        let subject = invocation.file_read().unwrap_or(program).to_owned();
        return Some(Judgement { intent: Intent::Read, subject });
    }
    let mut intent = invocation.intent();
    // As in `ssh host 'cd /etc && sudo cat hosts'`. What a search is given is a pattern.
    if intent != Intent::Search {
        let inner_lines = invocation.arguments.iter().filter(|argument| argument.contains(' '));
        let inner_intents = inner_lines.map(|line| classify_nested(line, depth + 1).intent);
        intent = inner_intents.filter(|inner| *inner > Intent::Unclear).fold(intent, Intent::max);
    }
    Some(invocation.about_program(intent))
}

/// A wrapper, one of its flags or numbers, or a variable's assignment.
fn is_prefix(word: &str) -> bool {
    WRAPPERS.contains(&word)
        || word.contains('=')
        || word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
}

/// As `test` and `unit` in `test:unit`.
fn parts_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric())
}

fn looks_like_path(word: &str) -> bool {
    let has_path_marks = word.contains(['.', '/']) && !word.contains([' ', '=']);
    has_path_marks || word.chars().all(char::is_alphabetic)
}

fn looks_like_subcommand(word: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || b"-:".contains(&byte);
    let is_short_word = word.len() <= MAX_SUBCOMMAND_BYTES && word.bytes().all(is_allowed);
    is_short_word && !word.starts_with('-')
}

/// A program and its arguments.
struct Invocation<'a> {
    /// The command as it was written.
    text: &'a str,
    /// The program, with its folder, and the arguments.
    words: &'a [&'a str],
    program: &'a str,
    arguments: &'a [&'a str],
}

impl<'a> Invocation<'a> {
    fn new(text: &'a str, words: &'a [&'a str]) -> Option<Self> {
        let (path, arguments) = words.split_first()?;
        let program = path.rsplit('/').next().unwrap_or(path);
        Some(Self { text, words, program, arguments })
    }

    fn has(&self, wanted: &[&str]) -> bool {
        self.arguments.iter().any(|word| wanted.contains(word))
    }

    fn has_starting_with(&self, prefix: &str) -> bool {
        self.arguments.iter().any(|word| word.starts_with(prefix))
    }

    fn is_git_with(&self, wanted: &[&str]) -> bool {
        self.program == "git" && self.has(wanted)
    }

    /// The arguments that are neither flags nor redirections.
    fn operands(&self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.arguments
            .iter()
            .copied()
            .filter(|word| !word.starts_with('-') && !word.contains(['>', '<']))
    }

    fn edits(&self) -> bool {
        match self.program {
            "sed" => self.has_starting_with("-i"),
            "cat" => self.has_starting_with(">"),
            "apply_patch" | "patch" => true,
            _ => false,
        }
    }

    /// Of a reader's files, the one with instructions, or else the last.
    fn file_read(&self) -> Option<&'a str> {
        let instructions = self.operands().find(|word| is_instruction_file(word));
        instructions.or(self.operands().next_back()).filter(|word| looks_like_path(word))
    }

    /// The intent of a program that neither edits nor is a reader. The first test that fits decides.
    fn intent(&self) -> Intent {
        if SEARCHERS.contains(&self.program) || self.is_git_with(&["grep"]) {
            self.search_intent()
        } else if self.shows_diff() {
            Intent::Diff
        } else if self.runs_reader() {
            Intent::Read
        } else if self.lists_names() {
            Intent::List
        } else if matches!(self.program, "curl" | "wget") {
            Intent::Fetch
        } else if self.runs_code_that_reads() {
            Intent::Unclear
        } else if self.runs_tests() {
            Intent::Test
        } else if BUILDERS.contains(&self.program) || self.has(&BUILD_SUBCOMMANDS) {
            Intent::Build
        } else if self.may_print_document() {
            Intent::Unclear
        } else {
            Intent::Log
        }
    }

    fn search_intent(&self) -> Intent {
        if self.has(&["--files", "-l"]) {
            return Intent::List;
        }
        let Some(pattern) = self.operands().next() else { return Intent::Search };
        let shows_whole_files = pattern.is_empty() || matches_every_line(pattern);
        let shows_context = CONTEXT_FLAGS.iter().any(|flag| self.has_starting_with(flag));
        if shows_whole_files || shows_context { Intent::Read } else { Intent::Search }
    }

    fn shows_diff(&self) -> bool {
        self.program == "diff"
            || self.has(&DIFF_SUBCOMMANDS)
            || self.is_git_with(&["-p", "--patch", "-u"])
    }

    /// As `xargs cat`.
    fn runs_reader(&self) -> bool {
        self.has(&READERS)
    }

    fn lists_names(&self) -> bool {
        matches!(self.program, "ls" | "find" | "fd" | "tree" | "du")
            || matches!(self.arguments, ["-l" | "--list"])
            || self.has(&["--dry-run"])
            || self.has_list_subcommand()
    }

    fn has_list_subcommand(&self) -> bool {
        let lists = |word: &str| {
            matches!(word, "list" | "ls") || (self.program == "git" && GIT_LISTINGS.contains(&word))
        };
        self.operands().take(MAX_SUBCOMMANDS).any(lists)
    }

    /// As `python -c 'print(open("a").read())'`.
    fn runs_code_that_reads(&self) -> bool {
        const READING_CALLS: [&str; 8] = [
            "open",
            "read",
            "readlines",
            "readFile",
            "readFileSync",
            "getsource",
            "load",
            "execute",
        ];
        let reads = parts_of(self.text).any(|part| READING_CALLS.contains(&part));
        self.has(&["-c", "-e", "--eval", "-"]) && reads
    }

    fn runs_tests(&self) -> bool {
        let names_tests = |word: &&str| {
            let file = word.rsplit('/').next().unwrap_or(word);
            parts_of(file).any(|part| TEST_WORDS.contains(&part))
        };
        self.words.iter().take(MAX_TEST_WORDS).any(names_tests)
    }

    /// As `helm template`, `ssh db 'psql -l'` or `./show settings.yaml`.
    fn may_print_document(&self) -> bool {
        let is_document = |word: &str| {
            let extension = word.rsplit_once('.').map(|(_, extension)| extension);
            extension.is_some_and(|extension| DOCUMENT_EXTENSIONS.contains(&extension))
        };
        let is_select = |word: &str| word.eq_ignore_ascii_case("select");
        let mut words = self.arguments.iter().flat_map(|argument| argument.split_whitespace());
        let tells =
            |word: &str| DOCUMENT_WORDS.contains(&word) || is_document(word) || is_select(word);
        DOCUMENT_WORDS.contains(&self.program) || words.any(tells)
    }

    /// Takes the program and its subcommands for the subject.
    fn about_program(&self, intent: Intent) -> Judgement {
        let most = if self.has(&GROUP_SUBCOMMANDS) {
            2
        } else if intent > Intent::Search || self.program == "git" || self.has_list_subcommand() {
            1
        } else {
            // What follows a search or a listing is a pattern or a path.
            0
        };
        let subcommands = self
            .arguments
            .iter()
            .copied()
            .take_while(|word| looks_like_subcommand(word))
            .take(most);
        let words: Vec<&str> = std::iter::once(self.program).chain(subcommands).collect();
        Judgement { intent, subject: words.join(" ") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_judged_by_their_most_delicate_part() {
        let cases = [
            ("wc -l src/a.rs && cat src/a.rs", Intent::Read, "src/a.rs"),
            ("cargo test 2>&1 | tail -n 900", Intent::Test, "cargo test"),
            ("cargo build; nl -ba a.rs | sed -n 1,90p", Intent::Read, "a.rs"),
            ("for f in *.py; do cat $f; done", Intent::Read, "cat"),
            ("find . -name '*.rs' | xargs cat", Intent::Read, "xargs cat"),
            ("docker exec web cat /etc/app.conf", Intent::Read, "docker exec"),
            ("cd x && git --no-pager diff HEAD", Intent::Diff, "git"),
            ("rg -n 'a|b; cat' src", Intent::Search, "rg"),
            ("grep -n '' main.c", Intent::Read, "grep"),
            ("CI=1 timeout 60 npm run build", Intent::Build, "npm run build"),
            ("python3 - <<'E'\nprint(1)\nE", Intent::Unclear, "python3"),
            ("python -c 'print(open(\"a\").read())'", Intent::Unclear, "python"),
            ("./deploy.sh --token sk-secret", Intent::Log, "deploy.sh"),
            ("cat AGENTS.md README.md", Intent::Read, "AGENTS.md"),
            ("PATH=$(go env GOPATH)/bin:$PATH make", Intent::Build, "make"),
            ("cd $(dirname $(which go)) && ./run.sh", Intent::Log, "run.sh"),
            ("text=$(cat a.rs); ./show.sh", Intent::Unclear, "show.sh"),
            ("unzip -o latest.zip", Intent::Log, "unzip"),
            ("./contest.sh attestation", Intent::Log, "contest.sh attestation"),
            ("npm run test:unit", Intent::Test, "npm run test:unit"),
            ("python -c 'import threading; go()'", Intent::Log, "python"),
            ("rtk read deploy/a.yaml", Intent::Read, "deploy/a.yaml"),
            ("rtk git diff", Intent::Diff, "git diff"),
            ("helm template shop ./chart", Intent::Unclear, "helm template"),
            ("./make-query | psql shop", Intent::Unclear, "psql shop"),
            ("ssh db 'sqlite3 a.db .dump'", Intent::Unclear, "ssh db"),
            ("./show settings.json", Intent::Unclear, "show"),
            ("git worktree list", Intent::List, "git worktree"),
            ("make; grep -r TODO .", Intent::Unclear, "make"),
            ("ssh box 'cd /etc && sudo cat hosts'", Intent::Read, "ssh box"),
            ("crontab -l", Intent::List, "crontab"),
            ("echo 'unclosed", Intent::Unclear, ""),
        ];
        for (line, intent, subject) in cases {
            let judgement = classify(line);
            assert_eq!(judgement.intent, intent, "{line}");
            assert_eq!(judgement.subject, subject, "{line}");
        }
    }

    #[test]
    fn a_line_that_reads_a_file_is_a_read_whatever_else_it_does() {
        let mut rng = fastrand::Rng::with_seed(3);
        let others =
            ["ls", "cargo test | tail", "echo \"é;\\\"\"", "rg 'x|y'", "(cd 日本 && make)"];
        for _ in 0..500 {
            let mut parts: Vec<_> =
                (0..rng.usize(..4)).map(|_| rng.choice(others).unwrap()).collect();
            parts.insert(rng.usize(..=parts.len()), "cat a.txt");
            let line = parts.join(rng.choice(["&&", " ; ", "\n", " || "]).unwrap());
            assert_eq!(classify(&line).intent, Intent::Read, "{line}");
        }
    }
}
