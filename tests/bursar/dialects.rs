//! The rarer parts of each API, in the shapes that the vendors' SDKs give them.

use base64::Engine;

use crate::costs::{answered, tokens};
use crate::support::cloud::aws_frame;
use crate::support::*;

const RESPONSES: &str = "/openai/v1/responses";

#[test]
fn a_result_that_a_program_reads_is_never_edited() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let calls = [
        (Dialect::Anthropic, "/messages/1/content/0", "code_execution_20260120"),
        (Dialect::Responses, "/input/1", "program"),
    ];
    for (dialect, call, program) in calls {
        for (caller, is_whole) in [(program, true), ("direct", false)] {
            let mut talk = Talk::new(dialect, caller);
            let mut body = talk.shell("make", &log("a", 300)).body();
            body.pointer_mut(call).unwrap()["caller"] = json!({"type": caller});
            bursar.post(dialect.path(), &body);
            let sent = dialect.pieces(&mock.last().json());
            assert_eq!(sent == talk.own(), is_whole, "{dialect:?}, {caller}");
        }
    }
}

#[test]
fn a_request_that_redeems_a_token_keeps_its_history_and_is_not_renewed() {
    let tokens = [
        ("fallback_credit_token", json!("opaque")),
        ("resumption", json!({"type": "enabled", "token": "opaque"})),
    ];
    for (key, token) in tokens {
        let provider = Provider::new();
        let bursar = Bursar::before(&provider.mock, "");
        let mut talk = Talk::caching(SONNET);
        for file in 0..20 {
            talk.read(&format!("{file}.rs"), &source(&file.to_string(), 200));
        }
        let before = talk.send(&bursar, &provider.mock);
        // A new model has a cold cache, which is when old output would be cleared.
        let mut body = Talk { model: "claude-opus-4-8".into(), ..talk.clone() }.body();
        body[key] = token;
        bursar.post_with(MESSAGES, &[("x-session-id", talk.session.as_deref().unwrap())], &body);
        assert!(Dialect::Anthropic.pieces(&provider.mock.last().json()) == before, "{key}");
        provider.pause(&bursar, 400);
        assert_eq!(provider.mock.count(), 2, "{key}");
    }
}

/// Answers as if all of the prompt had been written to the cache, with `extra` in the response.
fn responses(extra: Value) -> Mock {
    Mock::new(move |request, answer| {
        let size = request.body.len() / 3;
        let usage = json!({"input_tokens": size, "input_tokens_details": {"cache_write_tokens": size}, "output_tokens": 1});
        let mut response =
            json!({"object": "response", "model": request.json()["model"], "usage": usage});
        response.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        answer.json(200, &response);
    })
}

#[test]
fn reasoning_that_openai_withholds_after_our_clearing_turns_clearing_off() {
    let removed = json!({"id": "rs_1", "type": "reasoning", "action": "removed", "reason": "prefix_mismatch"});
    let mock = responses(json!({"input_transformations": [removed]}));
    let bursar = Bursar::before(&mock, "[cache]\nrenewals = false");
    let mut talk = Talk::new(Dialect::Responses, "Fix it.");
    for file in 0..20 {
        talk.read(&format!("{file}.rs"), &source(&file.to_string(), 200));
    }
    talk.send(&bursar, &mock);
    bursar.set_clock(7200);
    assert_ne!(talk.chat("Done.", "More.").send(&bursar, &mock), talk.own());
    assert_has(&bursar.run(&["why"]), "the provider dropped thinking");
}

#[test]
fn an_agents_own_cache_options_are_respected_and_a_renewal_has_no_stream_options() {
    let sent_with = |options: Value| {
        let mock = responses(json!({}));
        let bursar = Bursar::before(&mock, "");
        let mut body = Talk::new(Dialect::Responses, "Go.").read("a", &source("a", 4000)).body();
        (body["prompt_cache_options"], body["stream"]) = (options, json!(true));
        body["stream_options"] = json!({"include_obfuscation": false});
        bursar.post(RESPONSES, &body);
        bursar.set_clock(30 * 60 - 20);
        bursar.tick();
        mock.requests()
    };
    let renewal = sent_with(json!({"ttl": "30m"}))[1].json();
    assert_eq!(renewal["prompt_cache_options"], json!({"ttl": "30m", "prewarm": true}));
    assert_eq!(renewal.get("stream_options"), None);
    assert_eq!(sent_with(json!({"ttl": "12h"})).len(), 1);
    let explicit = sent_with(json!({"mode": "explicit"}));
    assert!(explicit.len() == 1 && !explicit[0].text().contains("prompt_cache_breakpoint"));
}

#[test]
fn fees_and_tiers_are_read_where_each_api_reports_them() {
    let mock = Mock::echo();
    let bursar = Bursar::before(&mock, "");
    let search = json!({"type": "web_search_call", "action": {"type": "search"}});
    let response = json!({
        "object": "response", "model": "gpt-5.5", "output": [search, search, search],
        "usage": {"input_tokens": 0, "output_tokens": 0}, "tool_usage": {"web_search": {"num_requests": 2}},
    });
    assert_usd(&answered(&bursar, RESPONSES, response)["fees_usd"], 0.02);

    let model = Dialect::Gemini.model();
    let vertex = json!({
        "modelVersion": model, "candidates": [{"finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1000, "trafficType": "ON_DEMAND_PRIORITY"},
    });
    assert_usd(&answered(&bursar, Dialect::Gemini.path(), vertex)["cost_usd"], 0.0036);
    let interaction = json!({
        "model": model, "status": "requires_action", "service_tier": "flex",
        "usage": {"total_input_tokens": 1000, "grounding_tool_count": [{"type": "google_search", "count": 2}]},
    });
    let call = answered(&bursar, "/gemini/v1beta/interactions", interaction);
    assert_usd(&call["cost_usd"], 0.001 + 0.028);
}

#[test]
fn chats_older_function_calls_are_paired_with_their_results() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let messages = json!([
        {"role": "user", "content": "Build it."},
        {"role": "assistant", "content": null, "function_call": {"name": "bash", "arguments": "{\"command\":\"make\"}"}},
        {"role": "function", "name": "bash", "content": log("a", 300)},
    ]);
    bursar.post(Dialect::Chat.path(), &json!({"model": "gpt-5.5", "messages": messages}));
    assert_has(&mock.last().text(), "lines left out");
}

#[test]
fn bedrocks_and_ollamas_own_streams_are_metered_at_any_split() {
    let wrapped = |event: &String| {
        let data = event.split_once("data: ").unwrap().1.trim();
        aws_frame(&json!({"bytes": base64::engine::general_purpose::STANDARD.encode(data)}))
    };
    let converse =
        json!({"usage": {"inputTokens": 100, "cacheReadInputTokens": 900, "outputTokens": 200}});
    let ollama = "{\"model\":\"small\",\"message\":{\"content\":\"hi\"},\"done\":false}\n\
        {\"model\":\"small\",\"done\":true,\"prompt_eval_count\":1000,\"eval_count\":200}\n";
    let bedrock = "/anthropic/model/us.anthropic.claude-sonnet-4-6";
    let cases = [
        (
            format!("{bedrock}/invoke-with-response-stream"),
            events("hi").iter().flat_map(wrapped).collect(),
            [1000, 0, 0, 200],
        ),
        (format!("{bedrock}/converse-stream"), aws_frame(&converse), [100, 900, 0, 200]),
        (format!("{bedrock}/converse"), converse.to_string().into(), [100, 900, 0, 200]),
        ("/ollama/api/chat".into(), ollama.into(), [1000, 0, 0, 200]),
    ];
    for (path, bytes, expected) in cases {
        let served: Vec<u8> = bytes.clone();
        let mock = Mock::new(move |request, answer| {
            answer.begin(200, &[]);
            let size = request.json()["split"].as_u64().unwrap() as usize;
            served.chunks(size).for_each(|piece| _ = answer.chunk(piece));
            answer.end();
        });
        let bursar = Bursar::before(&mock, "");
        for split in [1, 7, 100_000] {
            assert_eq!(bursar.post(&path, &json!({"split": split})).body, bytes);
            assert_eq!(tokens(&bursar.calls().pop().unwrap()), expected, "{path}, {split}");
        }
    }
}

#[test]
fn a_call_on_an_unknown_path_that_is_cut_off_is_not_free() {
    let mock = Mock::new(|_, answer| {
        answer.begin_events();
        answer.chunk(": working\n\n");
        answer.hang_up();
    });
    let bursar = Bursar::before(&mock, "");
    let body = json!({"model": Dialect::Gemini.model(), "input": "Hello.", "stream": true});
    bursar.post("/gemini/v1beta/interactions", &body);
    let call = bursar.calls().pop().unwrap();
    assert!(call["estimated"] == 1 && call["cost_usd"].as_f64() > Some(0.0), "{call}");
}
