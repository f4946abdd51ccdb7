//! Made-up conversations that have the shape of real ones.

use serde_json::{Value, json};

use crate::dialect::Dialect;
use crate::digest::Digest;
use crate::replay::{ClientCache, RecordedCall, Recording};
use crate::time::{MINUTE, Millis, SECOND};

const AREAS: [&str; 5] = ["cart", "checkout", "orders", "search", "accounts"];
const FILES: [&str; 6] =
    ["service.ts", "routes.ts", "model.ts", "view.tsx", "service.test.ts", "schema.sql"];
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

/// The same throws on every run.
#[derive(Default)]
pub struct Dice(Digest);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.and(Digest(1));
        (self.0.0 % limit as u64) as usize
    }
}

pub struct Setup {
    pub model: &'static str,
    pub long_instructions: bool,
}

fn prose(lines: usize) -> String {
    (0..lines)
        .map(|line| format!("Made-up sentence number {line} stands here in place of real text.\n"))
        .collect()
}

fn source(path: &str) -> String {
    let lines = 60 + Digest::of(path).0 % 300;
    (1..lines)
        .map(|line| format!("{line}\t  const value{line} = load(\"{path}\", {line});\n"))
        .collect()
}

/// A tool, its arguments and its output.
fn tool_use(dice: &mut Dice, area: &str) -> (&'static str, Value, String) {
    let (path, run) = (format!("src/{area}/{}", FILES[dice.below(FILES.len())]), dice.below(9999));
    let lines =
        |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    match dice.below(40) {
        0..13 => ("Read", json!({"file_path": path}), source(&path)),
        13..23 => (
            "Edit",
            json!({"file_path": path, "old_string": prose(4), "new_string": prose(7)}),
            "Edited.".into(),
        ),
        23 => ("Write", json!({"file_path": path, "content": source(&path)}), "Written.".into()),
        24..30 => (
            "Bash",
            json!({"command": format!("npm test -- {run}")}),
            lines(80 + dice.below(300), &|test| {
                format!("ok {test} - {area} case {run}-{test} (3 ms)\n")
            }),
        ),
        30..33 => (
            "Bash",
            json!({"command": format!("docker build -t t{run} .")}),
            lines(400, &|step| format!("#{step} fetching layer {run}{step} done\n")),
        ),
        _ => (
            "Grep",
            json!({"pattern": format!("value{run}"), "path": "src"}),
            lines(5 + dice.below(50), &|line| format!("{path}:{line}: value{run}\n")),
        ),
    }
}

pub fn session(dice: &mut Dice, setup: &Setup) -> Recording {
    let rules = format!(
        "<system-reminder>\nContents of CLAUDE.md:\n{}</system-reminder>",
        prose(if setup.long_instructions { 420 } else { 70 })
    );
    let mut messages = vec![
        json!({"role": "user", "content": [{"type": "text", "text": rules}, {"type": "text", "text": prose(3)}]}),
    ];
    let (mut calls, mut at, mut area): (Vec<RecordedCall>, Millis, usize) =
        (Vec::new(), 0, dice.below(AREAS.len()));
    for _ in 0..2 + dice.below(5) {
        for _ in 0..5 + dice.below(14) {
            let (id, (name, input, output)) =
                (format!("call{}", calls.len()), tool_use(dice, AREAS[area % AREAS.len()]));
            messages.push(json!({"role": "assistant", "content": [{"type": "text", "text": prose(1)}, {"type": "tool_use", "id": id, "name": name, "input": input}]}));
            messages.push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}));
            calls.push(RecordedCall { at, prompt: None, output: 120 + dice.below(500) as u64 });
            at += (4 + dice.below(25)) as Millis * SECOND;
        }
        messages.extend(
            [("assistant", 9), ("user", 2)].map(
                |(role, lines)| json!({"role": role, "content": prose(lines + calls.len() % 5)}),
            ),
        );
        calls.push(RecordedCall { at, prompt: None, output: 400 });
        at += [1, 2, 3, 7, 12, 40][dice.below(6)] * MINUTE;
        area += usize::from(dice.below(4) == 0);
    }
    let tools = TOOLS.map(|(name, lines)| json!({"name": name, "description": prose(lines)}));
    let body = json!({"system": prose(260), "tools": tools, "messages": messages})
        .to_string()
        .into_bytes();
    Recording {
        name: String::new(),
        model: setup.model.into(),
        dialect: Dialect::Anthropic,
        body,
        calls,
        client_cache: ClientCache::Short,
        is_subagent: false,
    }
}
