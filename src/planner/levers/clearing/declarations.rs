//! What is kept of cleared code.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Declarations are kept up to this share of the text.
const DECLARATIONS_PERCENT: usize = 15;
const MAX_DECLARATION_BYTES: usize = 300;

/// The lines that declare a function or a type, so that the agent still knows what stands where.
pub fn declarations(text: &str) -> Vec<Range<usize>> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        let position = r"(?:[^\s:]+[:-]\d+[:-]| *\d+(?:\t|→|: ))?[ \t]*";
        let modifiers = r"(?:(?:export|default|pub(?:\([a-z]+\))?|async|static|public|private|protected|abstract|final) +)*";
        let keyword = "(?:fn|func|def|function|class|struct|enum|trait|interface|type|impl|module)";
        Regex::new(&format!(r"(?m)^{position}{modifiers}{keyword} [^\n]+\n"))
            .expect("valid pattern")
    });
    let mut room = text.len() * DECLARATIONS_PERCENT / 100;
    let mut lines = Vec::new();
    for line in DECLARATION.find_iter(text).filter(|line| line.len() < MAX_DECLARATION_BYTES) {
        if line.len() > room {
            break;
        }
        room -= line.len();
        lines.push(line.range());
    }
    lines
}
