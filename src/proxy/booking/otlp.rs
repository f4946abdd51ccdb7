//! Sends each call as an OpenTelemetry span, with the GenAI conventions, if the user names a collector.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::notify::spawn_logging_failure;
use crate::digest::Digest;
use crate::ledger::{Call, Ending, Purpose};
use crate::proxy::net::client::{Client, Outgoing};
use crate::settings::Config;

/// With this many exports unanswered, further spans are dropped.
static EXPORTS: Semaphore = Semaphore::const_new(16);
const TIME_LIMIT: Duration = Duration::from_secs(10);
const TRACES_PATH: &str = "/v1/traces";
const CLIENT_SPAN: u8 = 3;
const STATUS_UNSET: u8 = 0;
const STATUS_ERROR: u8 = 2;

pub fn export<'a>(config: &Config, client: &Arc<Client>, calls: impl Iterator<Item = &'a Call>) {
    let Some(endpoint) = &config.settings.otlp.endpoint else { return };
    let spans: Vec<Value> = calls.filter(|call| call.purpose != Purpose::Free).map(span).collect();
    if spans.is_empty() {
        return;
    }
    let path = if endpoint.0.path().ends_with(TRACES_PATH) { "" } else { TRACES_PATH };
    let Ok(uri) = endpoint.join(path, None) else { return };
    let Ok(permit) = EXPORTS.try_acquire() else {
        tracing::warn!("the OTLP collector is not keeping up, so spans were dropped");
        return;
    };
    let scope = json!({"name": "bursar", "version": env!("CARGO_PKG_VERSION")});
    let body = json!({"resourceSpans": [{
        "resource": {"attributes": attributes([("service.name", "bursar".into())])},
        "scopeSpans": [{"scope": scope, "spans": spans}],
    }]});
    let mut request = Outgoing::json(uri, &body);
    let headers = config.settings.otlp.headers.clone();
    let client = client.clone();
    spawn_logging_failure("the export to otlp.endpoint", async move {
        let _permit = permit;
        for (name, value) in headers {
            request.headers.insert(http::HeaderName::try_from(name)?, value.try_into()?);
        }
        client.fetch(request, TIME_LIMIT).await.map(drop)
    });
}

fn attributes<const N: usize>(pairs: [(&str, Value); N]) -> Vec<Value> {
    let typed = |value: Value| match value {
        Value::Null => None,
        Value::Bool(_) => Some(json!({"boolValue": value})),
        Value::Number(number) if number.is_f64() => Some(json!({"doubleValue": number})),
        Value::Number(number) => Some(json!({"intValue": number.to_string()})),
        _ => Some(json!({"stringValue": value})),
    };
    pairs
        .into_iter()
        .filter_map(|(key, value)| Some(json!({"key": key, "value": typed(value)?})))
        .collect()
}

fn span(call: &Call) -> Value {
    let caller = &call.caller;
    let tokens = call.usage.tokens;
    let failed = call.ending != Ending::Complete;
    let provider = match call.upstream.as_str() {
        "gemini" => "gcp.gemini",
        "chatgpt" => "openai",
        other => other,
    };
    json!({
        // One trace holds a session.
        "traceId": format!("{:016x}{:016x}", Digest::of(&caller.project).0, Digest::of(&caller.session).0),
        "spanId": format!("{:016x}", call.id),
        "name": format!("chat {}", call.model),
        "kind": CLIENT_SPAN,
        "startTimeUnixNano": format!("{}000000", call.at()),
        "endTimeUnixNano": format!("{}000000", call.at() + call.duration_ms),
        "status": {"code": if failed { STATUS_ERROR } else { STATUS_UNSET }},
        "attributes": attributes([
            ("gen_ai.operation.name", "chat".into()),
            ("gen_ai.provider.name", provider.into()),
            ("gen_ai.request.model", json!(call.model)),
            ("gen_ai.response.model", json!(call.model)),
            ("gen_ai.conversation.id", json!(caller.session)),
            ("gen_ai.agent.name", json!(caller.agent)),
            ("gen_ai.usage.input_tokens", tokens.prompt().into()),
            ("gen_ai.usage.output_tokens", tokens.output.into()),
            ("gen_ai.usage.cache_read.input_tokens", tokens.cache_read.into()),
            ("gen_ai.usage.cache_write.input_tokens", tokens.written().into()),
            // The conventions' earlier name, which dashboards may still go by.
            ("gen_ai.usage.cache_creation.input_tokens", tokens.written().into()),
            ("error.type", json!(failed.then(|| call.ending.name()))),
            ("bursar.project", json!(caller.project)),
            ("bursar.purpose", call.purpose.name().into()),
            ("bursar.cost_usd", json!(call.cost)),
            ("bursar.estimated", call.estimated.into()),
        ]),
    })
}
