//! What a shell command line will print. Doubt goes to the side that leaves output whole.

use super::intent::{Intent, is_instruction_file};
use super::shell_syntax::{simple_commands, without_substitutions};

const READERS: [&str; 15] = [
    "cat",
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
const SILENT: [&str; 24] = [
    "cd", "pushd", "popd", "export", "set", "source", ".", "echo", "printf", "true", "false",
    "sleep", "pwd", "wc", "for", "done", "fi", "[", "[[", "test", "mkdir", "rm", "exit", "#",
];
const WRAPPERS: [&str; 16] = [
    "do", "then", "else", "if", "while", "!", "{", "}", "sudo", "env", "time", "timeout", "nice",
    "nohup", "command", "exec",
];
const MAX_NESTING: u32 = 4;

/// The intent of a command line, and the file or program that it is about.
pub fn classify(line: &str) -> (Intent, String) {
    classify_nested(line, 0)
}

fn classify_nested(line: &str, depth: u32) -> (Intent, String) {
    // What follows the first line of a here-document is not shell.
    let here_document =
        line.find("<<").map(|at| line[at..].find('\n').map_or(line, |end| &line[..at + end]));
    let (outer, inner) = without_substitutions(here_document.unwrap_or(line));
    // What a substitution reads may be printed later, but names no part of the output.
    let reads_aside = depth < MAX_NESTING
        && inner.iter().any(|inner| classify_nested(inner, depth + 1).0 > Intent::Unclear);
    let found = simple_commands(&outer)
        .into_iter()
        .filter_map(|(command, piped)| classify_simple(command, piped, depth))
        .reduce(
            |best, next| if next.0 > best.0 || is_instruction_file(&next.1) { next } else { best },
        );
    let (intent, subject) = found.unwrap_or((Intent::Unclear, String::new()));
    (
        if here_document.is_some() || reads_aside { intent.max(Intent::Unclear) } else { intent },
        subject,
    )
}

pub fn matches_every_line(pattern: &str) -> bool {
    matches!(pattern, "." | "^" | ".*" | "$" | "^.*$")
}

fn classify_simple(command: &str, piped: bool, depth: u32) -> Option<(Intent, String)> {
    let Some(words) = shlex::split(command).filter(|_| depth < MAX_NESTING) else {
        return Some((Intent::Unclear, String::new()));
    };
    let is_prefix = |word: &&str| {
        WRAPPERS.contains(word)
            || word.contains('=')
            || word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
    };
    let words: Vec<&str> = words.iter().map(String::as_str).skip_while(is_prefix).collect();
    let (program, arguments) = words.split_first()?;
    let program = program.rsplit('/').next().unwrap_or(program);
    let has = |wanted: &[&str]| arguments.iter().any(|word| wanted.contains(word));
    let operands = || {
        arguments
            .iter()
            .copied()
            .filter(|word| !word.starts_with('-') && !word.contains(['>', '<']))
    };
    let runs_a_reader =
        || arguments.iter().any(|word| READERS.contains(&word.split(' ').next().unwrap_or(word)));

    let intent = match program {
        "echo" | "printf" if command.contains("$(") => Intent::Unclear,
        _ if SILENT.contains(&program) => return None,
        "bash" | "sh" | "zsh"
            if arguments
                .first()
                .is_some_and(|flag| flag.starts_with('-') && flag.ends_with('c')) =>
        {
            return Some(classify_nested(arguments.get(1)?, depth + 1));
        }
        // A filter shows part of what the command before it printed.
        _ if piped && program != "xargs" => return None,
        "sed" if arguments.iter().any(|word| word.starts_with("-i")) => Intent::Edit,
        "cat" if arguments.iter().any(|word| word.starts_with('>')) => Intent::Edit,
        "apply_patch" | "patch" => Intent::Edit,
        _ if READERS.contains(&program) => {
            let file = operands().find(|word| is_instruction_file(word)).or(operands().next_back());
            let is_path = |word: &&str| {
                word.contains(['.', '/']) && !word.contains([' ', '='])
                    || word.chars().all(char::is_alphabetic)
            };
            return Some((Intent::Read, file.filter(is_path).unwrap_or(program).to_owned()));
        }
        _ if program == "grep"
            || program == "rg"
            || program == "git" && has(&["grep"])
            || ["egrep", "ag", "ack"].contains(&program) =>
        {
            let with_context = arguments.iter().any(|word| {
                ["-A", "-B", "-C", "--context", "--after"].iter().any(|flag| word.starts_with(flag))
            });
            match operands().next() {
                _ if has(&["--files", "-l"]) => Intent::List,
                Some(pattern)
                    if pattern.is_empty() || matches_every_line(pattern) || with_context =>
                {
                    Intent::Read
                }
                _ => Intent::Search,
            }
        }
        "diff" => Intent::Diff,
        _ if has(&["diff", "show", "blame", "cat-file", "format-patch", "view"])
            || program == "git" && has(&["-p", "--patch", "-u"]) =>
        {
            Intent::Diff
        }
        _ if runs_a_reader() => Intent::Read,
        "ls" | "find" | "fd" | "tree" | "du" => Intent::List,
        "git" if has(&["ls-files", "ls-tree", "status"]) => Intent::List,
        "curl" | "wget" => Intent::Fetch,
        _ if has(&["-c", "-e", "--eval", "-"])
            && ["open(", "read", "getsource"].iter().any(|call| command.contains(call)) =>
        {
            Intent::Unclear
        }
        _ if words.iter().take(4).any(|word| {
            word.contains("test") || ["jest", "mocha", "rspec", "tox"].contains(word)
        }) =>
        {
            Intent::Test
        }
        "make" | "tsc" | "gcc" | "cmake" | "ninja" | "mvn" | "gradle" | "gradlew" | "eslint"
        | "ruff" | "mypy" => Intent::Build,
        _ if has(&[
            "build",
            "check",
            "clippy",
            "install",
            "compile",
            "lint",
            "typecheck",
            "vet",
        ]) =>
        {
            Intent::Build
        }
        _ => Intent::Log,
    };
    let is_subcommand = |word: &&str| {
        word.len() <= 16 && word.bytes().all(|b| b.is_ascii_lowercase() || b"-:".contains(&b))
    };
    let wanted = if has(&["run", "pr", "compose"]) {
        2
    } else {
        usize::from(intent > Intent::Search || program == "git")
    };
    let subcommands = arguments
        .iter()
        .copied()
        .take_while(|word| !word.starts_with('-'))
        .take_while(is_subcommand)
        .take(wanted);
    Some((intent, std::iter::once(program).chain(subcommands).collect::<Vec<_>>().join(" ")))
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
            ("echo 'unclosed", Intent::Unclear, ""),
        ];
        for (line, intent, subject) in cases {
            assert_eq!(classify(line), (intent, subject.to_owned()), "{line}");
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
            assert_eq!(classify(&line).0, Intent::Read, "{line}");
        }
    }
}
