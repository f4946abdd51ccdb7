//! Each class of token at its own price, and the unknown shown as unknown.

use crate::support::*;

pub fn answered(bursar: &Bursar, path: &str, answer: Value) -> Value {
    bursar.post(path, &json!({"model": answer["model"], "answer": answer}));
    bursar.calls().pop().unwrap()
}

pub fn tokens(call: &Value) -> [u64; 4] {
    ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
        .map(|class| call[class].as_u64().unwrap())
}

#[test]
fn cached_tokens_are_counted_once() {
    let mock = Mock::echo();
    let bursar = Bursar::before(&mock, "");
    let answers = [
        message(
            SONNET,
            json!({"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 50}),
        ),
        json!({"model": "gpt-5.5", "choices": [], "usage": {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}, "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 30}}}),
        json!({"model": "gpt-5.5", "object": "response", "usage": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}, "output_tokens": 50}}),
        json!({"usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 900, "candidatesTokenCount": 20, "thoughtsTokenCount": 30}}),
    ];
    for (dialect, answer) in Dialect::ALL.into_iter().zip(answers) {
        assert_eq!(
            tokens(&answered(&bursar, dialect.path(), answer)),
            [100, 900, 0, 50],
            "{dialect:?}"
        );
    }
}

#[test]
fn tiers_fees_and_iterations_have_their_own_rates() {
    let mock = Mock::echo();
    let bursar = Bursar::before(&mock, "");
    let claude = |model: &str, usage: Value| {
        answered(&bursar, MESSAGES, message(model, usage))["cost_usd"].take()
    };
    let writes = json!({"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000});
    assert_usd(
        &claude(
            SONNET,
            json!({"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 3000, "cache_creation": writes}),
        ),
        0.00375 + 0.012,
    );
    assert_usd(
        &claude(
            OPUS,
            json!({"input_tokens": 1000, "output_tokens": 100, "speed": "fast", "inference_geo": "us"}),
        ),
        0.006 * 2.0 * 1.1,
    );
    assert_usd(
        &claude(
            SONNET,
            json!({"input_tokens": 1000, "output_tokens": 0, "server_tool_use": {"web_search_requests": 3}}),
        ),
        0.003 + 0.03,
    );
    let runs = json!([{"type": "message", "input_tokens": 1000, "output_tokens": 0}, {"type": "advisor_message", "model": OPUS, "input_tokens": 1000, "output_tokens": 0}]);
    assert_usd(
        &claude(SONNET, json!({"input_tokens": 1000, "output_tokens": 0, "iterations": runs})),
        0.003 + 0.004,
    );
    assert_usd(
        &claude(
            "claude-opus-5-6-20261221",
            json!({"input_tokens": 0, "cache_read_input_tokens": 10_000, "output_tokens": 0}),
        ),
        0.002,
    );

    let openai = |tier: &str, input: u64| {
        let answer = json!({"object": "response", "model": "gpt-6.1-sol", "service_tier": tier, "usage": {"input_tokens": input, "output_tokens": 1000}});
        answered(&bursar, Dialect::Responses.path(), answer)["cost_usd"].take()
    };
    assert_usd(&openai("default", 272_000), 0.544 + 0.01);
    assert_usd(&openai("default", 300_000), 1.2 + 0.015);
    assert_usd(&openai("priority", 1000), 0.024);
    assert_usd(&openai("flex", 1000), 0.006);
    assert_has(&bursar.run(&["prices", "reprice"]), "Repriced 0 calls");
}

#[test]
fn an_unknown_model_is_unpriced_until_it_is_given_a_price() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    Talk { model: format!("{SONNET}-mini"), prefix: "/p/shop".into(), ..Talk::caching(SONNET) }
        .send(&bursar, &mock);
    assert_eq!(
        (&bursar.total()["cost_usd"], &bursar.total()["unpriced_requests"]),
        (&Value::Null, &json!(1))
    );
    for by in ["model", "source"] {
        let table = bursar.run(&["report", "--by", by]);
        assert!(table.contains("unpriced") && !table.contains("$0"), "{table}");
    }

    bursar.configure(&format!("[prices.\"{SONNET}-mini\"]\ninput = 1\noutput = 5"));
    assert_has(
        &bursar.run(&["prices", "reprice"]),
        "Repriced 1 call, which changes the bill by $0.0020",
    );
    let sources = bursar.json(&["report", "--by", "source"]);
    assert_usd(&sources["total"]["cost_usd"], 0.002);
    assert_usd(
        &json!(
            sources["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row["cost_usd"].as_f64().unwrap())
                .sum::<f64>()
        ),
        0.002,
    );
    bursar.run(&["budget", "set", "shop", "1", "--per", "total"]);
    assert_usd(&bursar.json(&["budget", "list"])["budgets"][0]["spent"], 0.002);
}

#[test]
fn prices_are_updated_on_request_and_a_bad_list_changes_nothing() {
    let list = json!({"claude-novel": {"litellm_provider": "anthropic", "mode": "chat", "input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5}});
    let (mock, server) = (Mock::plain(), Mock::new(move |_, answer| answer.json(200, &list)));
    let bursar = Bursar::before(&mock, "");
    bursar.post(MESSAGES, &hello("claude-novel"));
    assert_has(&bursar.fails(&["prices", "update", "--from", &mock.url()]), "not used");
    assert_has(&bursar.fails(&["prices", "claude-novel"]), "unpriced");
    bursar.run(&["prices", "update", "--from", &server.url()]);
    bursar.post(MESSAGES, &hello("claude-novel"));
    assert_eq!(bursar.column("cost_usd"), [0.004, 0.004]);
    assert_eq!(bursar.json(&["prices", SONNET])["models"][SONNET]["input"], 3.0);
}

#[test]
fn missing_usage_is_estimated_by_the_models_own_measure() {
    let mock = Mock::new(|request, answer| {
        let usage = request
            .line
            .contains("report")
            .then(|| json!({"prompt_tokens": 2000, "completion_tokens": 1}));
        answer.json(200, &json!({"choices": [{"message": {"content": " word".repeat(100)}, "finish_reason": "stop"}], "usage": usage}));
    });
    let bursar = Bursar::before(&mock, "");
    for (query, words) in [("", 1000), ("?report", 1000), ("", 2000)] {
        bursar.post(&format!("/ollama/v1/chat/completions{query}"), &json!({"model": "gpt-5.5", "messages": [{"role": "user", "content": " word".repeat(words)}]}));
        bursar.tick();
    }
    let calls = bursar.calls();
    let near = |call: &Value, expected: [u64; 2]| {
        tokens(call)[0].abs_diff(expected[0]) < 20 && tokens(call)[3].abs_diff(expected[1]) < 5
    };
    assert!(near(&calls[0], [1000, 100]) && near(&calls[2], [4000, 200]), "{calls:?}");
    assert_eq!(bursar.column("estimated"), [1, 0, 1]);
    assert_has(&bursar.run(&["report"]), "Usage is estimated for 2 calls");
}

#[test]
fn pictures_count_as_pictures_and_long_runs_do_no_harm() {
    let mock = Mock::new(|_, answer| {
        answer.json(200, &json!({"type": "message", "content": [], "stop_reason": "end_turn"}))
    });
    let bursar = Bursar::before(&mock, "");
    // The head of a PNG of 1,000 by 1,000 pixels.
    let picture = format!("iVBORw0KGgoAAAANSUhEUgAAA+gAAAPoCAYAAAB{}", "Qk9x".repeat(500_000));
    let mut body =
        Talk { system: "Look.".into(), tools: Vec::new(), ..Talk::new(Dialect::Anthropic, "go") }
            .shell("screenshot", "")
            .body();
    body["messages"][2]["content"][0]["content"] = json!([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": picture}}]);
    bursar.post(MESSAGES, &body);
    bursar.post(
        MESSAGES,
        &json!({"model": SONNET, "messages": [{"role": "user", "content": "a".repeat(1_000_000)}]}),
    );
    let sizes: Vec<u64> =
        eventually("two rows", || Some(bursar.calls()).filter(|calls| calls.len() == 2))
            .iter()
            .map(|call| tokens(call).iter().sum())
            .collect();
    assert!(
        (1200..2000).contains(&sizes[0]) && (100_000..300_000).contains(&sizes[1]),
        "{sizes:?}"
    );
}

#[test]
fn fetching_a_stored_response_is_not_billed_again() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    assert_has(&bursar.request("GET /openai/v1/responses/resp_1", &[], b"").text(), "usage");
    assert_eq!(bursar.column("purpose"), ["free"]);
    bursar.post("/openai/v1/responses/other", &hello("gpt-5.5"));
    assert_usd(&bursar.total()["cost_usd"], 0.011);
}
