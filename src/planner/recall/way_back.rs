//! What a marker tells the model to do, given the tools that the agent has.

use crate::transcript::{Intent, Item, Kind, RECALL_FOLDER, REMOVED_LIST, ToolClass, Transcript};

#[derive(Clone, Copy)]
pub enum WayBack<'a> {
    /// With the tool of this name. No agent asks for approval to read inside its workspace.
    Read(&'a str),
    Echo,
}

pub fn path_of(id: &str) -> String {
    format!("{RECALL_FOLDER}/{id}")
}

impl<'a> WayBack<'a> {
    /// `None` if the agent can neither read a file nor run a command.
    pub fn of(transcript: &'a Transcript) -> Option<Self> {
        let is_reader = |item: &&Item| {
            let reads = || ToolClass::of(&item.name) == ToolClass::Fixed(Intent::Read);
            item.kind == Kind::Tool && reads() && !reads_other_than_a_path(&item.name)
        };
        match transcript.items.iter().find(is_reader) {
            Some(reader) => Some(Self::Read(&reader.name)),
            None => transcript.has_shell().then_some(Self::Echo),
        }
    }

    pub fn to_output(self, id: &str) -> String {
        format!(
            "To see it all, {}; Bursar answers that call. For a part, add /lines/FROM-TO or /grep/PATTERN to the path.",
            self.call(id)
        )
    }

    pub fn to_removed_results(self) -> String {
        format!(
            "To see a removed tool result, {}; Bursar answers that call.",
            self.call(REMOVED_LIST)
        )
    }

    pub fn call(self, id: &str) -> String {
        let path = path_of(id);
        match self {
            Self::Read(tool) => format!("use {tool} on `{path}`"),
            Self::Echo => format!("run `echo {path}`"),
        }
    }
}

fn reads_other_than_a_path(tool: &str) -> bool {
    let tool = tool.to_ascii_lowercase();
    tool.contains("many") || tool.contains("notebook")
}
