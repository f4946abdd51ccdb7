//! What kind of tool a name stands for.

use super::intent::Intent;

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
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        Self::Fixed(match name.as_str() {
            "bash" | "shell" | "sh" | "terminal" | "powershell" | "execcommand"
            | "shellcommand" | "localshell" | "runshellcommand" | "executebash"
            | "executecommand" | "runcommand" | "runterminalcmd" | "runinterminal"
            | "developershell" => return Self::Shell,
            "exec" => return Self::Script,
            "strreplaceeditor" | "strreplacebasededittool" | "texteditor" => return Self::Editor,
            "read" | "readfile" | "readmanyfiles" | "view" | "viewfile" | "notebookread" => {
                Intent::Read
            }
            "grep" | "grepsearch" | "searchfilecontent" | "searchfiles" | "ripgrep" => {
                Intent::Search
            }
            "glob" | "ls" | "list" | "find" | "listdirectory" | "listfiles" | "listdir" => {
                Intent::List
            }
            "webfetch" | "websearch" | "fetch" | "googlewebsearch" => Intent::Fetch,
            "writestdin" | "bashoutput" => Intent::Unclear,
            "edit" | "multiedit" | "write" | "writefile" | "writetofile" | "replace"
            | "replaceinfile" | "editfile" | "applypatch" | "notebookedit" => Intent::Edit,
            "runtests" | "test" => Intent::Test,
            _ if has(&[
                "task",
                "agent",
                "skill",
                "question",
                "ask",
                "plan",
                "todo",
                "toolsearch",
                "user",
            ]) =>
            {
                Intent::Keep
            }
            _ if has(&["read", "file", "view", "content", "diff", "expand", "open", "cat"]) => {
                Intent::Keep
            }
            _ => Intent::Data,
        })
    }

    /// Whether the agent can have this tool's output again by calling it again.
    pub(super) fn repeatable(self) -> bool {
        !matches!(self, Self::Fixed(Intent::Data | Intent::Edit | Intent::Keep))
    }
}
