//! Made-up conversations that have the shape of real ones.

use serde_json::{Value, json};

use crate::dialect::Dialect;
use crate::digest::Digest;
use crate::replay::{ClientCache, RecordedCall, Recording};
use crate::time::{MINUTE, Millis, SECOND};

const AREAS: [&str; 5] = ["cart", "checkout", "orders", "search", "accounts"];
const FILES: [&str; 6] =
    ["service.ts", "routes.ts", "model.ts", "view.tsx", "service.test.ts", "schema.sql"];
/// Each tool, with the number of lines in its description.
const TOOLS: [(&str, usize); 10] = [
    ("Bash", 70),
    ("Read", 30),
    ("Edit", 25),
    ("Write", 12),
    ("Grep", 30),
    ("WebFetch", 25),
    ("NotebookEdit", 20),
    ("mcp__tracker__search_issues", 90),
    ("mcp__tracker__create_issue", 120),
    ("mcp__tracker__update_issue", 110),
];
/// How long the user may take to answer.
const PAUSE_MINUTES: [Millis; 6] = [1, 2, 3, 7, 12, 40];

/// The same throws on every run.
#[derive(Default)]
pub struct Dice {
    state: Digest,
}

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.and(Digest(1));
        (self.state.0 % limit as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

pub struct Setup {
    pub model: &'static str,
    pub long_instructions: bool,
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

fn prose(count: usize) -> String {
    lines(count, |line| {
        format!("Made-up sentence number {line} stands here in place of real text.\n")
    })
}

fn source(path: &str) -> String {
    let end = 60 + Digest::of(path).0 % 300;
    (1..end)
        .map(|line| format!("{line}\t  const value{line} = load(\"{path}\", {line});\n"))
        .collect()
}

struct ToolUse {
    name: &'static str,
    input: Value,
    output: String,
}

fn tool_use(dice: &mut Dice, area: &str) -> ToolUse {
    let path = format!("src/{area}/{}", dice.pick(&FILES));
    let run = dice.below(9999);
    match dice.below(40) {
        0..13 => ToolUse { name: "Read", input: json!({"file_path": path}), output: source(&path) },
        13..23 => ToolUse {
            name: "Edit",
            input: json!({"file_path": path, "old_string": prose(4), "new_string": prose(7)}),
            output: "Edited.".into(),
        },
        23 => ToolUse {
            name: "Write",
            input: json!({"file_path": path, "content": source(&path)}),
            output: "Written.".into(),
        },
        24..30 => ToolUse {
            name: "Bash",
            input: json!({"command": format!("npm test -- {run}")}),
            output: lines(80 + dice.below(300), |test| {
                format!("ok {test} - {area} case {run}-{test} (3 ms)\n")
            }),
        },
        30..33 => ToolUse {
            name: "Bash",
            input: json!({"command": format!("docker build -t t{run} .")}),
            output: lines(400, |step| format!("#{step} fetching layer {run}{step} done\n")),
        },
        _ => ToolUse {
            name: "Grep",
            input: json!({"pattern": format!("value{run}"), "path": "src"}),
            output: lines(5 + dice.below(50), |line| format!("{path}:{line}: value{run}\n")),
        },
    }
}

struct Conversation {
    messages: Vec<Value>,
    calls: Vec<RecordedCall>,
    /// The time of the next call.
    now: Millis,
}

impl Conversation {
    fn new(setup: &Setup) -> Self {
        let rules = prose(if setup.long_instructions { 420 } else { 70 });
        let reminder =
            format!("<system-reminder>\nContents of CLAUDE.md:\n{rules}</system-reminder>");
        let opening = json!({"role": "user", "content": [
            {"type": "text", "text": reminder},
            {"type": "text", "text": prose(3)},
        ]});
        Self { messages: vec![opening], calls: Vec::new(), now: 0 }
    }

    fn use_tool(&mut self, dice: &mut Dice, area: &str) {
        let id = format!("call{}", self.calls.len());
        let tool = tool_use(dice, area);
        self.messages.push(json!({"role": "assistant", "content": [
            {"type": "text", "text": prose(1)},
            {"type": "tool_use", "id": id, "name": tool.name, "input": tool.input},
        ]}));
        self.messages.push(json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": id, "content": tool.output},
        ]}));
        let output = 120 + dice.below(500) as u64;
        self.calls.push(RecordedCall { at: self.now, output, ..RecordedCall::default() });
        self.now += (4 + dice.below(25)) as Millis * SECOND;
    }

    /// The model answers, and after a pause the user asks for more.
    fn finish_task(&mut self, dice: &mut Dice) {
        let extra_lines = self.calls.len() % 5;
        self.messages.push(json!({"role": "assistant", "content": prose(9 + extra_lines)}));
        self.messages.push(json!({"role": "user", "content": prose(2 + extra_lines)}));
        self.calls.push(RecordedCall { at: self.now, output: 400, ..RecordedCall::default() });
        self.now += dice.pick(&PAUSE_MINUTES) * MINUTE;
    }
}

pub fn session(dice: &mut Dice, setup: &Setup) -> Recording {
    let mut conversation = Conversation::new(setup);
    let mut area = dice.below(AREAS.len());
    let tasks = 2 + dice.below(5);
    for _ in 0..tasks {
        let tool_uses = 5 + dice.below(14);
        for _ in 0..tool_uses {
            conversation.use_tool(dice, AREAS[area]);
        }
        conversation.finish_task(dice);
        if dice.below(4) == 0 {
            area = (area + 1) % AREAS.len();
        }
    }
    let tools = TOOLS.map(|(name, lines)| json!({"name": name, "description": prose(lines)}));
    let body = json!({"system": prose(260), "tools": tools, "messages": conversation.messages});
    Recording {
        name: String::new(),
        model: setup.model.into(),
        dialect: Dialect::Anthropic,
        body: body.to_string().into_bytes(),
        calls: conversation.calls,
        side_calls: Vec::new(),
        client_cache: ClientCache::Short,
        is_subagent: false,
    }
}
