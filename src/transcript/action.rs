//! What a tool call set out to do, judged from the tool's name and its arguments.

use std::sync::LazyLock;

use super::arguments::{command_of, literal_commands, path_of, string_literals};
use super::intent::{Intent, Judgement};
use super::polls::is_poll;
use super::recall::{RECALL_FOLDER, Recalls};
use super::shell;
use super::tool_class::ToolClass;
use crate::digest::Digest;
use crate::json::{Document, Value};

/// Arguments that describe or pace a call without changing what it returns.
const INCIDENTAL: [&str; 6] =
    ["description", "timeout", "timeout_ms", "yield_time_ms", "justification", "max_output_tokens"];
const APPLY_PATCH: &str = "tools.apply_patch";
const MAX_SUBJECT_CHARS: usize = 200;

#[derive(Debug)]
pub struct Action {
    pub intent: Intent,
    /// The file, or the program and its subcommand. Never a command's other arguments, which may be secret.
    pub subject: String,
    /// The same for calls that ask for the same thing.
    pub key: Digest,
    /// The call fetches an original that Bursar stored.
    pub opens_original: bool,
    pub recalls: Recalls,
    /// To make it again is known to be harmless.
    pub changes_nothing: bool,
    /// Its tool, judged by name alone, gives output that may be cleared.
    pub has_clearable_tool: bool,
    /// It only asks how a running command is getting on.
    pub is_poll: bool,
}

impl Action {
    /// `arguments` is an object, a string of JSON, or a custom tool's free text.
    pub fn of_call(name: &str, arguments: Value) -> Self {
        let text = arguments.text();
        let parsed = Document::parse(text.as_bytes()).ok();
        let arguments = parsed.as_ref().map_or(arguments, Document::root);
        let class = ToolClass::of(name);
        let Judgement { intent, mut subject } = classify_call(class, arguments, &text);
        let recalls = recalls_of(class, arguments, &text);
        // The path may end in a pattern, which has no place in the ledger.
        if !recalls.list.is_empty() && !recalls.does_more {
            subject = RECALL_FOLDER.to_owned();
        }
        Self {
            intent,
            subject: subject.chars().take(MAX_SUBJECT_CHARS).collect(),
            key: key_of(name, arguments),
            opens_original: name.ends_with("expand") || names_an_original(arguments.raw()),
            recalls,
            changes_nothing: class.changes_nothing(),
            has_clearable_tool: class.is_clearable(),
            is_poll: is_poll(name, arguments, &text),
        }
    }

    /// The same, with only what the bill by source needs. That takes half the time.
    pub fn of_logged_call(name: &str, arguments: Value) -> Self {
        let class = ToolClass::of(name);
        let is_patch =
            class == ToolClass::Fixed(Intent::Edit) && !arguments.raw().starts_with(b"\"{");
        let text = if is_patch { "".into() } else { arguments.text() };
        let parsed = Document::parse(text.as_bytes()).ok();
        let arguments = parsed.as_ref().map_or(arguments, Document::root);
        let Judgement { intent, mut subject } = classify_call(class, arguments, &text);
        subject.truncate(subject.floor_char_boundary(MAX_SUBJECT_CHARS));
        let key = (intent == Intent::Read).then(|| key_of(name, arguments));
        Self {
            intent,
            subject,
            key: key.unwrap_or_default(),
            opens_original: false,
            recalls: Recalls::default(),
            changes_nothing: false,
            has_clearable_tool: false,
            is_poll: is_poll(name, arguments, &text),
        }
    }

    pub fn of_command(command: &str) -> Self {
        let Judgement { intent, subject } = shell::classify(command);
        let opens_original = names_an_original(command.as_bytes());
        Self {
            intent,
            subject,
            key: Digest::of(command),
            opens_original,
            recalls: Recalls::of_command(command),
            changes_nothing: false,
            has_clearable_tool: true,
            is_poll: false,
        }
    }
}

fn key_of(name: &str, arguments: Value) -> Digest {
    Digest::of(name).and(arguments.digest(&INCIDENTAL))
}

/// `text` is the arguments as free text, where they came as a string.
fn classify_call(class: ToolClass, arguments: Value, text: &str) -> Judgement {
    let about_path = |intent| Judgement { intent, subject: path_of(arguments) };
    let matches_every_line = || shell::matches_every_line(&arguments.get("pattern").text());
    match (class, command_of(arguments).as_deref()) {
        (ToolClass::Editor, Some("view")) => about_path(Intent::Read),
        (ToolClass::Editor, _) => about_path(Intent::Edit),
        (ToolClass::Shell | ToolClass::Script | ToolClass::Fixed(Intent::Data), Some(command)) => {
            shell::classify(command)
        }
        (ToolClass::Script, None) => classify_script(text),
        (ToolClass::Shell, None) => Judgement::without_subject(Intent::Unclear),
        (ToolClass::Fixed(Intent::Search), _) if matches_every_line() => about_path(Intent::Read),
        (ToolClass::Fixed(intent), _) => match arguments.get("skill").string() {
            Some(skill) => Judgement { intent, subject: skill },
            None => about_path(intent),
        },
    }
}

fn names_an_original(arguments: &[u8]) -> bool {
    static ROUTE: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r"(?-u)(bursar expand |originals[/\\]+)[0-9a-f]{12}")
            .expect("valid pattern")
    });
    ROUTE.is_match(arguments)
}

fn recalls_of(class: ToolClass, arguments: Value, text: &str) -> Recalls {
    if memchr::memmem::find(arguments.raw(), RECALL_FOLDER.as_bytes()).is_none() {
        return Recalls::default();
    }
    match (class, command_of(arguments).as_deref()) {
        (ToolClass::Editor, Some("view"))
        | (ToolClass::Fixed(Intent::Read | Intent::Search), _) => {
            Recalls::of_path(&path_of(arguments), arguments)
        }
        (ToolClass::Shell | ToolClass::Script, Some(command)) => Recalls::of_command(command),
        (ToolClass::Script, None) if !text.contains(APPLY_PATCH) => recalls_of_script(text),
        _ => Recalls::default(),
    }
}

/// The command may reach its call through a variable, so each of the script's strings is looked at.
fn recalls_of_script(script: &str) -> Recalls {
    let mut all = Recalls::default();
    let mut commands = 0;
    for literal in string_literals(script) {
        let recalls = Recalls::of_command(&literal);
        commands += usize::from(!recalls.list.is_empty());
        all.does_more |= recalls.does_more;
        all.list.extend(recalls.list);
    }
    all.does_more |=
        script.matches("tools.").count() > commands || commands > literal_commands(script).len();
    all
}

/// Codex's JavaScript is clear only if every tool that it calls is a shell command, spelled out.
fn classify_script(script: &str) -> Judgement {
    if script.contains(APPLY_PATCH) {
        return Judgement { intent: Intent::Edit, subject: "apply_patch".into() };
    }
    let count = |text: &str| script.matches(text).count();
    let tool_calls = count("tools.");
    let commands = literal_commands(script);
    if !commands.is_empty() && commands.len() == tool_calls {
        return shell::classify(&commands.join("\n"));
    }
    let shell_calls = count("tools.exec_command") + count("tools.write_stdin");
    let intent = if shell_calls == tool_calls { Intent::Unclear } else { Intent::Keep };
    Judgement::without_subject(intent)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn intent(name: &str, arguments: serde_json::Value) -> Intent {
        let text = arguments.to_string();
        Action::of_call(name, Document::parse(text.as_bytes()).unwrap().root()).intent
    }

    #[test]
    fn codex_scripts_are_judged_by_their_commands() {
        let cases = [
            (r#"text((await tools.exec_command({"cmd": "cargo test"})).output)"#, Intent::Test),
            (
                r#"await tools.exec_command({cmd:'ls'}); await tools.exec_command({cmd: "cat a.rs"})"#,
                Intent::Read,
            ),
            ("for (const cmd of list) await tools.exec_command({cmd})", Intent::Unclear),
            (r#"await tools.exec_command({cmd: "make " + target})"#, Intent::Unclear),
            ("text(await tools.request_user_input({}))", Intent::Keep),
        ];
        for (script, expected) in cases {
            assert_eq!(intent("exec", script.into()), expected, "{script}");
        }
    }

    #[test]
    fn arguments_may_be_an_object_a_json_string_or_a_word_list() {
        assert_eq!(intent("Bash", serde_json::json!({"command": "pytest"})), Intent::Test);
        assert_eq!(intent("exec_command", r#"{"cmd":"pytest"}"#.into()), Intent::Test);
        assert_eq!(
            intent("shell", serde_json::json!({"command": ["bash", "-lc", "cat a b"]})),
            Intent::Read
        );
        assert_eq!(intent("mcp__fs__read_text_file", serde_json::json!({})), Intent::Keep);
    }
}
