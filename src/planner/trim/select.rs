//! Which lines of a long output stay.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::lines::Line;
use crate::transcript::Intent;

/// A gap smaller than its own marker is not worth making.
const MIN_GAP_BYTES: usize = 60;
/// Lines before an error, which often say what was under way.
const LEAD_LINES: usize = 2;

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

pub fn is_error(line: &str) -> bool {
    ERROR.is_match(line) && !ROUTINE.is_match(line)
}

/// Whether an unknown command has printed a diff or source code, which must stay exact.
pub fn looks_like_a_file(lines: &[Line]) -> bool {
    let is_code = |line: &&Line| {
        let line = line.text.trim();
        line.ends_with(['{', '}', ';']) && !line.starts_with("{\"")
            || ["def ", "class ", "import ", "return ", "if ", "self.", "#include", "## "]
                .iter()
                .any(|start| line.starts_with(start))
    };
    lines.iter().any(|line| line.text.starts_with("@@ -"))
        || lines.iter().filter(is_code).count() * 5 > lines.len()
}

/// Leaves out lines until about `budget` bytes remain. Errors stay whatever they come to.
pub fn cut(lines: &[Line], keep: &mut [bool], intent: Intent, budget: usize) {
    let mut chosen = vec![false; lines.len()];
    let is_listing = matches!(intent, Intent::Search | Intent::List);
    if is_listing {
        // A match that says "error" is no error, but the tool's own complaints are.
        let complains = |line: &Line| {
            line.text.split_once(": ").is_some_and(|(tool, _)| !tool.contains([' ', '/', '.', ':']))
                && is_error(&line.text)
        };
        chosen.iter_mut().zip(lines).for_each(|(chosen, line)| *chosen = complains(line));
    } else {
        choose_errors(lines, &mut chosen);
    }

    // Takes lines in the given order while they fit, and returns the bytes left over.
    let mut take = |order: &mut dyn Iterator<Item = usize>, mut room: usize, overhead: usize| {
        for at in order.filter(|&at| keep[at]) {
            let bytes = lines[at].text.len() + overhead;
            if chosen[at] || bytes > budget / 2 {
                continue;
            }
            let Some(left) = room.checked_sub(bytes) else { break };
            (chosen[at], room) = (true, left);
        }
        room
    };
    let all = 0..lines.len();
    let mut groups = HashSet::new();
    let mut notable = all.clone().filter(|&at| {
        let line = &*lines[at].text;
        match intent {
            Intent::Search => groups.insert(line.split(':').next()),
            Intent::List => {
                groups.insert(line.trim_end().rsplit_once('/').map(|(folder, _)| folder))
            }
            _ => WARNING.is_match(line) && !ROUTINE.is_match(line) && groups.insert(Some(line)),
        }
    });
    let (head, tail) =
        if is_listing { (budget * 2 / 5, budget / 10) } else { (budget / 4, budget / 2) };
    let spare = take(&mut all.clone(), head, 0) + take(&mut all.clone().rev(), tail, 0);
    let spare = take(&mut notable, budget - head - tail + spare, MIN_GAP_BYTES / 2);
    take(&mut all.clone(), spare, 0);

    let mut start = 0;
    for run in chosen.clone().chunk_by(|one, next| one == next) {
        let range = start..start + run.len();
        let small =
            lines[range.clone()].iter().map(|line| line.text.len()).sum::<usize>() < MIN_GAP_BYTES;
        keep[range.clone()].iter_mut().for_each(|kept| *kept &= run[0] || small);
        start = range.end;
    }
}

/// Chooses each error with its lead-in and its whole traceback.
fn choose_errors(lines: &[Line], chosen: &mut [bool]) {
    let text = |at: usize| lines.get(at).map_or("end", |line| &*line.text);
    let is_blank = |at: usize| text(at).trim().is_empty();
    let is_detail = |at: usize| {
        !is_blank(at)
            && (text(at).starts_with([' ', '\t']) || DETAIL.is_match(text(at)))
            && !ROUTINE.is_match(text(at))
    };
    let mut at = 0;
    while at < lines.len() {
        if !is_error(text(at)) {
            at += 1;
            continue;
        }
        let start = at.saturating_sub(LEAD_LINES);
        let in_report = REPORT.is_match(text(at));
        // Rust prints a panic's message, and Python the exception, on a line of its own.
        let has_sequel = text(at).contains("panicked") || text(at).starts_with("Traceback");
        at += 1;
        // Go's frames are a plain line followed by an indented one.
        while at < lines.len()
            && !ROUTINE.is_match(text(at))
            && (in_report
                || is_detail(at)
                || is_detail(at + 1)
                || is_blank(at) && is_detail(at + 2))
        {
            at += 1;
        }
        chosen[start..(at + usize::from(has_sequel)).min(lines.len())].fill(true);
    }
}
