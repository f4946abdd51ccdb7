//! What a line of output is, by its look.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(source: &str) -> Regex {
    regex::RegexBuilder::new(source).unicode(false).build().expect("valid pattern")
}

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i:\b(errors?|err|fatal|fail|failed|failure|failures|failing|panic|panicked|exception|traceback|backtrace|",
        r"abort|aborted|critical|crit|severe|segfault|segmentation fault|core dumped|killed|out of memory|denied|refused|",
        r"timed out|not ok|cannot|could not|unable to|no such file|not found|undefined reference|assert(ion)?|no space left)\b)",
        r"|[a-z](Error|Exception)\b|^E {3}|^Caused by|^goroutine \d|✗|✘|✕|●|❌",
    ))
});
/// Lines that report success or progress, whatever the test or package in them is called.
static ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(ok\b|PASS\b|\(pass\)|✓|✔|--- PASS|=== (RUN|CONT|PAUSE)|Compiling |Checking |Download(ing|ed) )|(\.\.\. ok|\bPASSED( +\[ *\d+%\])?)\s*$",
    )
});
/// What follows an error and belongs to it, besides indented lines.
static DETAIL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(\d+ *\||>|\||#\d+ |[-+] |at |from |note:|help:|During handling|The above exception)",
    )
});
/// The start of a test runner's report on its failures, which is kept to its end.
static REPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(=+ (FAILURES|ERRORS) =+|failures:|Failures:)\s*$"));
static WARNING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(warn|warning|deprecated|skipped|passed|total|exit(ed)?)\b"));

pub fn is_routine(line: &str) -> bool {
    ROUTINE.is_match(line)
}

pub fn is_error(line: &str) -> bool {
    ERROR.is_match(line) && !is_routine(line)
}

pub fn is_warning(line: &str) -> bool {
    WARNING.is_match(line) && !is_routine(line)
}

/// Whether the line would belong to an error before it.
pub fn is_detail(line: &str) -> bool {
    if line.trim().is_empty() {
        return false;
    }
    let looks_like_one = line.starts_with([' ', '\t']) || DETAIL.is_match(line);
    looks_like_one && !is_routine(line)
}

pub fn starts_failure_report(line: &str) -> bool {
    REPORT.is_match(line)
}

/// As "grep: x: No such file". A match that says "error" is no error, but the tool's own complaints are.
pub fn is_tools_complaint(line: &str) -> bool {
    let Some((speaker, _)) = line.split_once(": ") else { return false };
    !speaker.contains([' ', '/', '.', ':']) && is_error(line)
}

pub fn is_code(line: &str) -> bool {
    const STARTS: [&str; 8] =
        ["def ", "class ", "import ", "return ", "if ", "self.", "#include", "## "];
    let line = line.trim();
    let ends_like_code = line.ends_with(['{', '}', ';']) && !line.starts_with("{\"");
    ends_like_code || STARTS.iter().any(|start| line.starts_with(start))
}
