//! A conversation that can be sent in any dialect, and read back from any.

use super::{Bursar, Cloud, Mock, Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

/// One block of a request, whatever its dialect.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Thought(String),
    Call(String, Value),
    Result(String, String),
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the texts of a list of parts.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(
        || {
            list(value)
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect::<Vec<_>>()
                .join("\n")
        },
        str::to_owned,
    )
}

impl Dialect {
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::Chat, Self::Responses, Self::Gemini];

    pub fn model(self) -> &'static str {
        [super::SONNET, "gpt-5.5", "gpt-6.1-sol", "gemini-3.1-pro-preview"][self as usize]
    }

    pub fn path(self) -> &'static str {
        [
            super::MESSAGES,
            "/openai/v1/chat/completions",
            "/openai/v1/responses",
            "/gemini/v1beta/models/gemini-3.1-pro-preview:generateContent",
        ][self as usize]
    }

    /// The request's messages as pieces. Panics unless calls and results pair up in order.
    pub fn pieces(self, body: &Value) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for message in list(&body[["messages", "messages", "input", "contents"][self as usize]]) {
            let parts = list(&message[if self == Self::Gemini { "parts" } else { "content" }]);
            let is_item = message["role"] == "tool" || message["role"].is_null();
            let parts = if is_item { std::slice::from_ref(message) } else { parts };
            pieces.extend(
                message["content"]
                    .as_str()
                    .filter(|_| !is_item)
                    .map(|words| Piece::Text(words.into())),
            );
            pieces.extend(parts.iter().chain(list(&message["tool_calls"])).map(piece));
        }
        let mut open: Vec<&str> = Vec::new();
        for piece in &pieces {
            match piece {
                Piece::Call(id, _) => open.push(id),
                Piece::Result(id, _) => {
                    _ = open.remove(
                        open.iter().position(|call| call == id).expect("a result without its call"),
                    )
                }
                _ => {}
            }
        }
        assert!(open.is_empty(), "calls without results: {open:?}");
        pieces
    }
}

fn piece(part: &Value) -> Piece {
    let either = |paths: &[&str]| paths.iter().find_map(|path| part.pointer(path)).cloned();
    let id = either(&[
        "/tool_use_id",
        "/tool_call_id",
        "/call_id",
        "/functionCall/id",
        "/functionResponse/id",
        "/id",
    ])
    .map(|id| text(&id));
    let output = either(&["/content", "/output", "/functionResponse/response/output"]);
    match (
        id,
        either(&["/input", "/arguments", "/function/arguments", "/functionCall/args"]),
        either(&["/signature", "/encrypted_content"]),
    ) {
        (.., Some(signature)) => Piece::Thought(text(&signature)),
        (Some(id), Some(arguments), _) => {
            Piece::Call(id, json!([arguments, part["thoughtSignature"]]))
        }
        (Some(id), ..) => Piece::Result(id, text(&output.unwrap_or_default())),
        _ => Piece::Text(text(&part["text"])),
    }
}

/// Its messages are in Anthropic's style.
#[derive(Clone)]
pub struct Talk {
    pub dialect: Dialect,
    pub model: String,
    pub system: String,
    pub tools: Vec<String>,
    pub messages: Vec<Value>,
    pub session: Option<String>,
    /// The agent marks the system prompt and the last block.
    pub marker: Option<Value>,
    /// Goes before the upstream in the path.
    pub prefix: String,
    pub headers: Vec<(&'static str, &'static str)>,
    pub cloud: Option<Cloud>,
}

impl Talk {
    pub fn new(dialect: Dialect, prompt: &str) -> Self {
        Self {
            dialect,
            model: dialect.model().into(),
            system: "You are a careful coding agent. ".repeat(300),
            tools: ["Bash", "Read", "Write"].map(String::from).into(),
            messages: vec![json!({"role": "user", "content": [{"type": "text", "text": prompt}]})],
            session: Some(format!("session-{}", fastrand::u64(..))),
            marker: None,
            prefix: String::new(),
            headers: Vec::new(),
            cloud: None,
        }
    }

    /// An Anthropic conversation whose agent sets its own markers.
    pub fn caching(model: &str) -> Self {
        Self {
            model: model.into(),
            marker: Some(json!({"type": "ephemeral"})),
            ..Self::new(Dialect::Anthropic, "Fix the build.")
        }
    }

    /// A turn of parallel calls, each with its tool, arguments and output.
    pub fn tools(&mut self, uses: &[(&str, Value, &str)]) -> &mut Self {
        let turn = self.messages.len();
        let each = || uses.iter().enumerate().map(|(at, used)| (format!("call_{turn}_{at}"), used));
        let calls: Vec<Value> = each().map(|(id, (name, input, _))| json!({"type": "tool_use", "id": id, "name": name, "input": input})).collect();
        let results: Vec<Value> = each().map(|(id, (.., output))| json!({"type": "tool_result", "tool_use_id": id, "content": output})).collect();
        self.messages.extend([
            json!({"role": "assistant", "content": calls}),
            json!({"role": "user", "content": results}),
        ]);
        self
    }

    pub fn shell(&mut self, command: &str, output: &str) -> &mut Self {
        self.tools(&[("Bash", json!({"command": command}), output)])
    }

    pub fn read(&mut self, path: &str, text: &str) -> &mut Self {
        self.tools(&[("Read", json!({"file_path": path}), text)])
    }

    /// The model answers, and the user says something more.
    pub fn chat(&mut self, answer: &str, prompt: &str) -> &mut Self {
        self.messages.extend([("assistant", answer), ("user", prompt)].map(
            |(role, words)| json!({"role": role, "content": [{"type": "text", "text": words}]}),
        ));
        self
    }

    /// Puts signed thinking at the start of the model's last turn.
    pub fn think(&mut self, signature: &str) -> &mut Self {
        let turn = self.messages.len() - 2;
        self.messages[turn]["content"]
            .as_array_mut()
            .unwrap()
            .insert(0, json!({"type": "thinking", "thinking": "", "signature": signature}));
        self
    }

    pub fn body(&self) -> Value {
        let tools = |shape: fn(&String) -> Value| self.tools.iter().map(shape).collect::<Vec<_>>();
        let converted = || self.messages.iter().flat_map(|message| self.convert(message));
        match self.dialect {
            Dialect::Anthropic => {
                let tools = tools(
                    |name| json!({"name": name, "description": "Does its job. ".repeat(20), "input_schema": {"type": "object"}}),
                );
                let mut body = json!({"model": self.model, "max_tokens": 4000, "tools": tools, "system": [{"type": "text", "text": self.system}], "messages": self.messages});
                if let Some(marker) = &self.marker {
                    body["system"][0]["cache_control"] = marker.clone();
                    body["messages"][self.messages.len() - 1]["content"]
                        .as_array_mut()
                        .unwrap()
                        .last_mut()
                        .unwrap()["cache_control"] = marker.clone();
                }
                body
            }
            Dialect::Chat => {
                let messages: Vec<Value> = [json!({"role": "system", "content": self.system})]
                    .into_iter()
                    .chain(converted())
                    .collect();
                json!({"model": self.model, "tools": tools(|name| json!({"type": "function", "function": {"name": name}})), "messages": messages})
            }
            Dialect::Responses => {
                json!({"model": self.model, "store": false, "instructions": self.system, "tools": tools(|name| json!({"type": "function", "name": name})), "input": converted().collect::<Vec<_>>()})
            }
            Dialect::Gemini => {
                json!({"systemInstruction": {"parts": [{"text": self.system}]}, "tools": [{"functionDeclarations": tools(|name| json!({"name": name}))}], "contents": converted().collect::<Vec<_>>()})
            }
        }
    }

    fn convert(&self, message: &Value) -> Vec<Value> {
        let (role, blocks) = (&message["role"], list(&message["content"]));
        let of = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
        let output = |result: &Value| text(&result["content"]);
        match self.dialect {
            Dialect::Chat => {
                let results = of("tool_result").map(|result| json!({"role": "tool", "tool_call_id": result["tool_use_id"], "content": output(result)}));
                let calls: Vec<Value> = of("tool_use").map(|call| json!({"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": call["input"].to_string()}})).collect();
                let words = Some(text(&message["content"])).filter(|words| !words.is_empty());
                let own = if calls.is_empty() {
                    words.map(|words| json!({"role": role, "content": words}))
                } else {
                    Some(json!({"role": role, "content": words, "tool_calls": calls}))
                };
                results.chain(own).collect()
            }
            Dialect::Responses => {
                let item = |block: &Value| match block["type"].as_str().unwrap() {
                    "thinking" => {
                        json!({"type": "reasoning", "summary": [], "encrypted_content": block["signature"]})
                    }
                    "tool_use" => {
                        json!({"type": "function_call", "call_id": block["id"], "name": block["name"], "arguments": block["input"].to_string()})
                    }
                    "tool_result" => {
                        json!({"type": "function_call_output", "call_id": block["tool_use_id"], "output": output(block)})
                    }
                    _ => {
                        json!({"type": "message", "role": role, "content": [{"type": if role == "user" { "input_text" } else { "output_text" }, "text": block["text"]}]})
                    }
                };
                blocks.iter().map(item).collect()
            }
            _ => {
                let signature = of("thinking").next().map(|thought| &thought["signature"]);
                let part = |block: &Value| match block["type"].as_str().unwrap() {
                    "thinking" => None,
                    "tool_use" => Some(
                        json!({"functionCall": {"id": block["id"], "name": block["name"], "args": block["input"]}, "thoughtSignature": signature}),
                    ),
                    "tool_result" => Some(
                        json!({"functionResponse": {"id": block["tool_use_id"], "name": "tool", "response": {"output": output(block)}}}),
                    ),
                    _ => Some(json!({"text": block["text"]})),
                };
                vec![
                    json!({"role": if role == "user" { "user" } else { "model" }, "parts": blocks.iter().filter_map(part).collect::<Vec<_>>()}),
                ]
            }
        }
    }

    pub fn try_send(&self, bursar: &Bursar) -> super::Reply {
        let headers: Vec<(&str, &str)> = self
            .session
            .iter()
            .map(|session| ("x-session-id", session.as_str()))
            .chain(self.headers.clone())
            .collect();
        if let Some(cloud) = self.cloud {
            let (path, body) = cloud.spell(self.body());
            let authorization = cloud.authorization();
            return bursar.post_with(
                &path,
                &[&headers[..], &[("authorization", &authorization)]].concat(),
                &body,
            );
        }
        bursar.post_with(&format!("{}{}", self.prefix, self.dialect.path()), &headers, &self.body())
    }

    /// Sends the conversation, and returns what reached the upstream.
    #[track_caller]
    pub fn send(&self, bursar: &Bursar, mock: &Mock) -> Vec<Piece> {
        let reply = self.try_send(bursar);
        assert_eq!(reply.status, 200, "{}", reply.text());
        self.dialect.pieces(&mock.last_turn().json())
    }

    /// Sends the conversation, and returns its newest tool result as it reached the upstream.
    #[track_caller]
    pub fn newest_result(&self, bursar: &Bursar, mock: &Mock) -> String {
        self.send(bursar, mock)
            .into_iter()
            .rev()
            .find_map(|piece| if let Piece::Result(_, text) = piece { Some(text) } else { None })
            .unwrap()
    }

    /// The pieces as the agent holds them.
    pub fn own(&self) -> Vec<Piece> {
        self.dialect.pieces(&self.body())
    }
}
