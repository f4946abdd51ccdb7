//! Tells the calls that only ask how a running command is getting on.

use std::sync::LazyLock;

use regex::Regex;

use crate::json::Value;

/// `text` is the arguments as free text, where they came as a string.
pub fn is_poll(tool: &str, arguments: Value, text: &str) -> bool {
    match tool {
        "wait" => arguments.get("cell_id").exists() && !arguments.get("terminate").is_true(),
        "write_stdin" => arguments.get("chars").text().is_empty(),
        "BashOutput" => true,
        "exec" => only_reads_terminals(text),
        _ => false,
    }
}

/// Whether all that Codex's JavaScript calls is `write_stdin`, with nothing to write.
fn only_reads_terminals(script: &str) -> bool {
    static NO_CHARS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"chars["']?\s*:\s*(""|''|``)"#).expect("valid pattern"));
    let reads = script.matches("tools.write_stdin").count();
    if reads == 0 || reads != script.matches("tools.").count() {
        return false;
    }
    script.matches("chars").count() == NO_CHARS.find_iter(script).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Document;

    #[test]
    fn a_poll_sends_nothing_and_does_nothing_else() {
        let cases = [
            ("wait", r#"{"cell_id": "7", "yield_time_ms": 1000}"#, true),
            ("wait", r#"{"cell_id": "7", "terminate": true}"#, false),
            ("wait", r#"{"ids": ["agent"]}"#, false),
            ("write_stdin", r#"{"session_id": 3}"#, true),
            ("write_stdin", r#"{"session_id": 3, "chars": "y\n"}"#, false),
            ("exec", r#"text(await tools.write_stdin({session_id: 3, chars: ""}))"#, true),
            ("exec", r#"await tools.write_stdin({"session_id": 3})"#, true),
            ("exec", r#"await tools.write_stdin({session_id: 3, chars: answer})"#, false),
            (
                "exec",
                r#"await tools.write_stdin({chars: ''}); await tools.exec_command({})"#,
                false,
            ),
            ("exec", "text(1)", false),
        ];
        for (tool, text, expected) in cases {
            let document = Document::parse(text.as_bytes()).ok();
            let arguments = document.as_ref().map(Document::root).unwrap_or_default();
            assert_eq!(is_poll(tool, arguments, text), expected, "{tool} {text}");
        }
    }
}
