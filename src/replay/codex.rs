//! Codex's rollout logs: a line for each item of the Responses API, and events with the usage.

use super::fields::{count, time_of};
use super::recording::{ClientCache, RecordedCall, Recording, responses_body};
use crate::dialect::Dialect;
use crate::json::Value;
use crate::time::Millis;

#[derive(Default)]
pub struct Reader {
    model: String,
    instructions: String,
    is_subagent: bool,
    items: Vec<Vec<u8>>,
    calls: Vec<RecordedCall>,
    asked_at: Millis,
    in_answer: bool,
    done: Vec<Recording>,
}

impl Reader {
    pub fn read(&mut self, line: Value, name: &str) {
        let payload = line.get("payload");
        match &*line.get("type").text() {
            "session_meta" => {
                let base = payload.get("base_instructions").get("text");
                self.instructions = base.or(payload.get("instructions")).text().into_owned();
                self.is_subagent = payload.get("source").get("subagent").exists();
            }
            "turn_context" => {
                if let Some(model) = payload.get("model").string() {
                    self.model = model;
                }
            }
            "response_item" if payload.is_object() => {
                self.add_item(payload, time_of(line.get("timestamp")))
            }
            "token_usage_record" => self.add_usage(payload.get("usage")),
            "event_msg" if payload.get("type").is("token_count") => {
                self.add_usage(payload.get("info").get("last_token_usage"))
            }
            "compacted" => {
                self.close(name);
                let history = payload.get("replacement_history").items();
                let kept = history.filter(|item| !item.get("role").is("assistant"));
                self.items.extend(kept.map(|item| item.raw().to_vec()));
            }
            _ => {}
        }
    }

    fn add_item(&mut self, item: Value, at: Option<Millis>) {
        let kind = item.get("type").text();
        let by_model =
            kind == "reasoning" || kind.ends_with("_call") || item.get("role").is("assistant");
        if !by_model {
            self.asked_at = at.unwrap_or(self.asked_at);
        } else if !self.in_answer {
            self.calls.push(RecordedCall::made_at(self.asked_at));
        }
        self.in_answer = by_model;
        self.items.push(item.raw().to_vec());
    }

    /// An event may repeat the call before, so the last one for a call counts.
    fn add_usage(&mut self, usage: Value) {
        let Some(call) = self.calls.last_mut() else { return };
        let Some(prompt) = count(usage.get("input_tokens")) else { return };
        call.prompt = Some(prompt);
        call.output = count(usage.get("output_tokens")).unwrap_or_default();
    }

    fn close(&mut self, name: &str) {
        let items = std::mem::take(&mut self.items);
        let calls = std::mem::take(&mut self.calls);
        self.in_answer = false;
        if calls.is_empty() {
            return;
        }
        self.done.push(Recording {
            name: name.to_owned(),
            model: self.model.clone(),
            dialect: Dialect::Responses,
            body: responses_body(&self.instructions, &items),
            calls,
            client_cache: ClientCache::Short,
            is_subagent: self.is_subagent,
        });
    }

    pub fn finish(mut self, name: &str) -> Vec<Recording> {
        self.close(name);
        self.done
    }
}
