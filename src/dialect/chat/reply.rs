//! Chat replies, whole or as stream events.

use super::Chat;
use crate::dialect::common::errors::Fault;
use crate::dialect::common::openai;
use crate::dialect::common::reply::{Output, Reply};
use crate::dialect::wire_format::ReadReply;
use crate::json::Value;

impl ReadReply for Chat {
    fn read_event(&self, event: Value, reply: &mut Reply) {
        reply.name_model(event.get("model"));
        reply.name_tier(event.get("service_tier"));
        let choices = event.get("choices");
        for choice in choices.items() {
            read_choice(choice, reply);
        }
        let usage_elsewhere = event.get("x_groq").get("usage").or(choices.first().get("usage"));
        openai::read_usage(event.get("usage").or(usage_elsewhere), reply);
        // These models search on every call, and report no count.
        if reply.model.as_ref().is_some_and(|model| model.contains("-search-")) {
            reply.usage.web_searches = 1;
        }
    }

    fn error_body(&self, fault: Fault, message: &str) -> serde_json::Value {
        openai::error_body(fault, message)
    }
}

fn read_choice(choice: Value, reply: &mut Reply) {
    let message = choice.get("delta").or(choice.get("message"));
    let thinking = message.get("reasoning_content").or(message.get("reasoning"));
    reply.wrote(Output::Thinking, thinking);
    let answer = message.get("content").or(message.get("refusal")).or(choice.get("text"));
    reply.wrote(Output::Answer, answer);

    let calls = message.get("tool_calls").items();
    let calls = calls.map(|call| call.get("function").or(call.get("custom")));
    let older_form = Some(message.get("function_call")).filter(|call| call.exists());
    for call in calls.chain(older_form) {
        reply.calls_tool = true;
        reply.wrote(Output::Arguments, call.get("arguments").or(call.get("input")));
    }
    reply.complete |= choice.get("finish_reason").string().is_some();
    reply.failed |= choice.get("finish_reason").is("error");
}
