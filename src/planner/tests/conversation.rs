//! A conversation as an agent holds it, in no particular dialect.

use serde_json::{Value, json};

use crate::json::Document;
use crate::transcript::{self, Item, Kind, Lifetime, Transcript};

pub struct Conversation {
    /// Each item's kind, and its `text`, or its `id`, `name` and `arguments`.
    items: Vec<(Kind, Value)>,
    pub model: &'static str,
    /// What the agent puts on the system prompt and on the last item.
    pub marker: Option<Lifetime>,
    pub agent_compacts: bool,
    pub remote_history: bool,
}

impl Conversation {
    /// With a shell, a system prompt that is long enough to cache, and a task.
    pub fn new(model: &'static str) -> Self {
        let items = vec![
            (Kind::Tool, json!({"name": "Bash"})),
            (Kind::System, json!({"text": "You are a careful agent. ".repeat(300)})),
            (Kind::Prompt, json!({"text": "Fix the build."})),
        ];
        let marker = Some(Lifetime::Short);
        Self { items, model, marker, agent_compacts: false, remote_history: false }
    }

    pub fn add(&mut self, kind: Kind, text: &str) {
        self.items.push((kind, json!({"text": text})));
    }

    pub fn add_tool_use(&mut self, name: &str, arguments: Value, output: &str) {
        let id = format!("call_{}", self.items.len());
        self.items.push((Kind::Call, json!({"id": id, "name": name, "arguments": arguments})));
        self.items.push((Kind::Result, json!({"id": id, "text": output})));
    }

    pub fn drop_last(&mut self, items: usize) {
        self.items.truncate(self.items.len() - items);
    }

    pub fn with_transcript<T>(&self, work: impl FnOnce(&Transcript) -> T) -> T {
        let body = Value::from_iter(self.items.iter().map(|(_, item)| item.clone())).to_string();
        let document = Document::parse(body.as_bytes()).unwrap();
        let nodes = self.items.iter().zip(document.root().items());
        let mut items: Vec<Item> = nodes.map(|((kind, _), node)| item(*kind, node)).collect();
        transcript::complete(&mut items, crate::pricing::attachments::AttachmentRates::CLAUDE);
        items[1].marker = self.marker;
        items.last_mut().unwrap().marker = self.marker;
        work(&Transcript {
            model: self.model.into(),
            items,
            renewable: true,
            takes_compaction: true,
            agent_compacts: self.agent_compacts,
            remote_history: self.remote_history,
            ..Transcript::default()
        })
    }
}

fn item(kind: Kind, node: crate::json::Value) -> Item {
    let is_preamble = matches!(kind, Kind::Tool | Kind::System);
    Item {
        kind,
        node,
        by_model: matches!(kind, Kind::Answer | Kind::Thinking | Kind::Call),
        message: if is_preamble { Default::default() } else { node },
        marker_target: if kind == Kind::Thinking { Default::default() } else { node },
        texts: Some(node.get("text")).filter(|text| text.exists()).into_iter().collect(),
        id: node.get("id").text(),
        name: node.get("name").text(),
        arguments: node.get("arguments"),
        ..Item::default()
    }
}

/// A build log of so many lines, all different.
pub fn log(lines: usize) -> String {
    (0..lines).map(|line| format!("step {line} of the pipeline is done\n")).collect()
}

/// A source file of about 2,000 tokens, whose lines all name it.
pub fn source(name: &str) -> String {
    let line = |number: usize| format!("    let value_{number} = compute({name}, {number});\n");
    format!("fn {name}() {{\n{}}}\n", (0..170).map(line).collect::<String>())
}
