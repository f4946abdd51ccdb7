//! Where agents put a call's path or command.

use std::sync::LazyLock;

use regex::Regex;

use crate::json::Value;

const PATH_KEYS: [&str; 6] =
    ["file_path", "filePath", "path", "absolute_path", "target_file", "notebook_path"];
/// A string in JavaScript, unless it has substitutions.
const LITERAL: &str = r#""(?:[^"\\]|\\.)*"|'[^'\\]*'|`[^`\\$]*`"#;

pub fn path_of(arguments: Value) -> String {
    PATH_KEYS.iter().find_map(|key| arguments.get(key).string()).unwrap_or_default()
}

/// The command line, which may be given as a list of words.
pub fn command_of(arguments: Value) -> Option<String> {
    let command = arguments.get("command").or(arguments.get("cmd"));
    if let Some(line) = command.string() {
        return Some(line);
    }
    let words: Vec<_> = command.items().map(Value::text).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).ok().filter(|line| !line.is_empty())
}

/// The one command that an agent without tools has put in a code fence.
pub fn fenced_command(answer: &str) -> Option<&str> {
    const FENCES: [&str; 3] = ["```bash\n", "```sh\n", "```mswea_bash_command\n"];
    let (_, rest) = FENCES.iter().find_map(|fence| answer.split_once(fence))?;
    let (command, _) = rest.split_once("\n```")?;
    Some(command)
}

/// The commands that a script gives to `exec_command` as plain string literals.
pub fn literal_commands(script: &str) -> Vec<String> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(
            r#"tools\.exec_command\(\s*\{{\s*["']?cmd["']?\s*:\s*({LITERAL})\s*[,}}]"#
        ))
        .expect("valid pattern")
    });
    COMMAND.captures_iter(script).map(|found| unquote(&found[1])).collect()
}

pub fn string_literals(script: &str) -> impl Iterator<Item = String> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(LITERAL).expect("valid pattern"));
    STRING.find_iter(script).map(|found| unquote(found.as_str()))
}

/// A JavaScript literal that is not JSON only loses its quotes.
fn unquote(literal: &str) -> String {
    serde_json::from_str(literal).unwrap_or_else(|_| literal[1..literal.len() - 1].to_owned())
}
