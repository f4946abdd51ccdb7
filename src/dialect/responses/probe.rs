//! A probe as a Responses request.

use serde_json::{Value, json};

use crate::dialect::common::probe::{ProbeRequest, Turn, WrittenProbe};

/// `None` for a probe of something that this API lacks.
pub fn write(probe: &ProbeRequest, model: &str, last_answer: &Value) -> Option<WrittenProbe> {
    let mut input = Vec::new();
    for turn in &probe.turns {
        match turn {
            Turn::User(words) => input.push(json!({"role": "user", "content": words})),
            Turn::Model(words) => input.push(json!({"role": "assistant", "content": words})),
            Turn::LastAnswer => {
                input.extend(last_answer["output"].as_array().into_iter().flatten().cloned());
            }
            Turn::Used { .. } => return None,
        }
    }
    let mut body = json!({"model": model, "store": false, "input": input});
    if probe.output_tokens > 0 {
        body["max_output_tokens"] = probe.output_tokens.into();
    }
    if probe.thinks {
        body["reasoning"] = json!({"effort": "low"});
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    Some(WrittenProbe { path: "/responses", headers: Vec::new(), body })
}
