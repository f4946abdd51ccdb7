//! What kind of tool a name stands for.

use super::intent::Intent;

/// Parts of the names of tools whose output cannot be had again.
const ONE_OFF_WORDS: [&str; 9] =
    ["task", "agent", "skill", "question", "ask", "plan", "todo", "toolsearch", "user"];
/// Parts of the names of unknown tools that may show a file.
const READING_WORDS: [&str; 8] =
    ["read", "file", "view", "content", "diff", "expand", "open", "cat"];

/// As Claude Code, opencode and Codex name that tool.
pub(super) fn starts_subagent(name: &str) -> bool {
    ["agent", "task", "spawn_agent"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolClass {
    Shell,
    /// JavaScript that calls the other tools.
    Script,
    /// Reads or edits, by its `command` argument.
    Editor,
    Fixed(Intent),
}

impl ToolClass {
    pub fn of(name: &str) -> Self {
        let name = name.to_ascii_lowercase().replace(['_', '-'], "");
        match name.as_str() {
            "bash" | "shell" | "sh" | "terminal" | "powershell" | "execcommand"
            | "shellcommand" | "localshell" | "runshellcommand" | "executebash"
            | "executecommand" | "runcommand" | "runterminalcmd" | "runinterminal"
            | "developershell" => Self::Shell,
            "exec" => Self::Script,
            "strreplaceeditor" | "strreplacebasededittool" | "texteditor" => Self::Editor,
            other => Self::Fixed(fixed_intent(other)),
        }
    }

    /// A command or a script may do anything, whatever it prints.
    pub(super) fn changes_nothing(self) -> bool {
        matches!(self, Self::Fixed(Intent::Read | Intent::Search | Intent::List))
    }

    /// Whether this tool's output is of a kind that grows old.
    pub(super) fn is_clearable(self) -> bool {
        !matches!(self, Self::Fixed(Intent::Data | Intent::Edit | Intent::Keep))
    }
}

/// `name` is in lower case, without separators.
fn fixed_intent(name: &str) -> Intent {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match name {
        "read" | "readfile" | "readmanyfiles" | "view" | "viewfile" | "notebookread" => {
            Intent::Read
        }
        "grep" | "grepsearch" | "searchfilecontent" | "searchfiles" | "ripgrep" => Intent::Search,
        "glob" | "ls" | "list" | "find" | "listdirectory" | "listfiles" | "listdir" => Intent::List,
        "webfetch" | "websearch" | "fetch" | "googlewebsearch" => Intent::Fetch,
        "writestdin" | "bashoutput" => Intent::Unclear,
        "edit" | "multiedit" | "write" | "writefile" | "writetofile" | "replace"
        | "replaceinfile" | "editfile" | "applypatch" | "notebookedit" => Intent::Edit,
        "runtests" | "test" => Intent::Test,
        _ if has(&ONE_OFF_WORDS) || has(&READING_WORDS) => Intent::Keep,
        _ => Intent::Data,
    }
}
