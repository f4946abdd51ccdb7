//! The flex tier.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const FLEX: &str = "tier = 'flex'\n";
const RESPONSES: &str = "/openai/v1/responses";
const SOL: &str = "gpt-6.1-sol";

fn tier_of(request: &Request) -> Value {
    let mut body = request.json();
    if body["serviceTier"].is_null() {
        body["service_tier"].take()
    } else {
        body["serviceTier"].take()
    }
}

fn tiers(mock: &Mock) -> Value {
    mock.requests().iter().map(tier_of).collect()
}

/// 1,000 tokens in and 200 out, which is $0.004 in the standard tier.
fn response(request: &Request) -> Value {
    let usage = json!({"input_tokens": 1000, "output_tokens": 200});
    json!({"object": "response", "model": SOL, "status": "completed", "output": [], "usage": usage, "service_tier": tier_of(request)})
}

/// Answers its first so many flex calls with that status and error.
fn busy(times: usize, status: u16, error: &'static str) -> Mock {
    let refused = AtomicUsize::new(0);
    Mock::new(move |request, answer| {
        if tier_of(request) == "flex" && refused.fetch_add(1, Ordering::Relaxed) < times {
            answer.json(status, &json!({"error": {"message": error}}));
        } else {
            answer.json(200, &response(request));
        }
    })
}

fn ask(model: &str) -> Value {
    json!({"model": model, "input": "hello"})
}

#[test]
fn flex_is_asked_for_in_each_dialect_that_has_it_and_halves_the_bill() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, FLEX);
    for dialect in Dialect::ALL {
        Talk::new(dialect, "Fix it.").send(&bursar, &mock);
    }
    assert_eq!(tiers(&mock), json!([null, "flex", "flex", "flex"]));
    // That mock never says that it granted the tier.
    assert_usd(&bursar.total()["saved_by_lever_usd"]["flex"], 0.0);
    assert_has(&bursar.run(&["why"]), "the provider does not say that it served");

    let mock = busy(0, 0, "");
    let bursar = Bursar::before(&mock, FLEX);
    bursar.post(RESPONSES, &ask(SOL));
    let total = bursar.total();
    assert_usd(&total["cost_usd"], 0.002);
    assert_usd(&total["without_bursar_usd"], 0.004);
    assert_usd(&bursar.column("net_saved_usd")[0], 0.002);
}

#[test]
fn flex_is_left_out_wherever_it_is_not_ours_to_ask_for() {
    let mock = busy(0, 0, "");
    let bursar = Bursar::before(&mock, FLEX);
    let with_tier = |tier: &str| json!({"model": SOL, "input": "hello", "service_tier": tier});
    bursar.post(RESPONSES, &ask("gpt-6.2-astra"));
    bursar.post(RESPONSES, &ask("gpt-unheard-of"));
    bursar.post_with("/chatgpt/responses", &[("chatgpt-account-id", "x")], &ask(SOL));
    bursar.post("/openrouter/v1/responses", &ask(SOL));
    bursar.post("/_mode/observe/openai/v1/responses", &ask(SOL));
    bursar.post("/openai/v1/responses/input_tokens", &ask(SOL));
    bursar.post(RESPONSES, &with_tier("priority"));
    bursar.post(RESPONSES, &with_tier("flex"));
    assert_eq!(tiers(&mock), json!([null, null, null, null, null, null, "priority", "flex"]));
    assert_usd(&bursar.total()["saved_by_lever_usd"]["flex"], 0.0);
}

#[test]
fn a_runs_tier_beats_the_projects_which_beats_the_default() {
    let mock = busy(0, 0, "");
    let bursar = Bursar::before(&mock, "[tiers]\nnightly = 'flex'");
    for prefix in ["/p/shop", "/p/nightly", "/p/nightly/_tier/standard", "/p/shop/_tier/flex"] {
        bursar.post(&format!("{prefix}{RESPONSES}"), &json!({"model": SOL, "input": prefix}));
    }
    assert_eq!(tiers(&mock), json!([null, "flex", null, "flex"]));
    let variables = bursar.run(&["env", "--mode", "lossless", "--tier", "flex"]);
    assert_has(&variables, "/_mode/lossless/_tier/flex/openai/v1");
}

#[test]
fn a_busy_flex_is_tried_again_and_each_try_has_its_row() {
    for status in [429, 502, 503] {
        let mock = busy(2, status, "Resource unavailable.");
        let bursar = Bursar::before(&mock, FLEX);
        bursar.run(&["budget", "set", "shop", "5"]);
        assert_eq!(bursar.post(&format!("/p/shop{RESPONSES}"), &ask(SOL)).status, 200);
        assert_eq!(tiers(&mock), json!(["flex", "flex", "flex"]));
        assert_eq!(bursar.column("status"), [status, status, 200]);
        assert_usd(&bursar.total()["cost_usd"], 0.002);
    }
}

#[test]
fn after_the_wait_a_conversation_rests_in_the_standard_tier_and_then_returns() {
    let mock = busy(1, 429, "Resource unavailable.");
    let bursar = Bursar::before(&mock, &format!("{FLEX}flex_wait_seconds = 0"));
    let mut talk = Talk::new(Dialect::Responses, "Fix it.");
    talk.send(&bursar, &mock);
    assert_has(&bursar.run(&["why"]), "went without the flex tier, as that did not take the call");
    talk.shell("ls", "a").send(&bursar, &mock);
    bursar.set_clock(3600);
    talk.shell("ls b", "b").send(&bursar, &mock);
    assert_eq!(tiers(&mock), json!(["flex", null, null, "flex"]));
}

#[test]
fn a_large_warm_cache_is_not_left_for_flex_late_in_a_cheap_task() {
    let mock = Mock::new(|request, answer| {
        let size = request.body.len() / 4;
        let usage = json!({"input_tokens": size, "input_tokens_details": {"cached_tokens": size - 50}, "output_tokens": 1});
        answer.json(200, &json!({"object": "response", "status": "completed", "usage": usage}));
    });
    let bursar = Bursar::before(&mock, "");
    let mut talk = Talk::new(Dialect::Responses, &log("task", 4000));
    talk.send(&bursar, &mock);
    bursar.configure(FLEX);
    talk.shell("ls", "a").send(&bursar, &mock);
    bursar.set_clock(3600);
    talk.shell("ls b", "b").send(&bursar, &mock);
    assert_eq!(tiers(&mock), json!([null, null, "flex"]));
}

#[test]
fn a_stream_that_is_shed_before_its_first_output_never_reaches_the_agent() {
    let created = json!({"type": "response.created"});
    let role =
        json!({"choices": [{"delta": {"role": "assistant", "content": "", "refusal": null}}]});
    let error = json!({"error": {"code": "resource_unavailable"}});
    let cases = [
        (RESPONSES, vec![created.clone(), json!({"type": "response.failed", "response": error})]),
        (RESPONSES, vec![created]),
        ("/openai/v1/chat/completions", vec![role, error]),
    ];
    for (path, shed) in cases {
        let tries = AtomicUsize::new(0);
        let mock = Mock::new(move |request, answer| match tries.fetch_add(1, Ordering::Relaxed) {
            0 => answer.events(&Vec::from_iter(shed.iter().map(event))),
            _ => answer.json(200, &response(request)),
        });
        let bursar = Bursar::before(&mock, FLEX);
        let body =
            json!({"model": SOL, "input": "hi", "messages": [{"role": "user", "content": "hi"}]});
        assert_eq!(bursar.post(path, &body).json()["status"], "completed");
        assert_eq!(bursar.column("ending"), ["error", "complete"]);
        assert_usd(&bursar.total()["cost_usd"], 0.002);
    }
}

#[test]
fn a_stream_that_has_begun_is_relayed_whole() {
    let events =
        [json!({"type": "response.created"}), json!({"type": "response.output_item.added"})];
    let mock = Mock::new(move |request, answer| {
        let last = json!({"type": "response.completed", "response": response(request)});
        answer.events(&Vec::from_iter(events.iter().chain([&last]).map(event)));
    });
    let bursar = Bursar::before(&mock, FLEX);
    let text = bursar.post(RESPONSES, &ask(SOL)).text();
    assert!(text.starts_with("event: response.created") && text.matches("event: ").count() == 3);
    assert_usd(&bursar.total()["cost_usd"], 0.002);
}

#[test]
fn a_call_that_flex_keeps_waiting_is_given_up_before_the_agent_would_and_counts_as_a_loss() {
    for sends_head in [false, true] {
        let mock = Mock::new(move |request, answer| {
            if tier_of(request) != "flex" {
                return answer.json(200, &response(request));
            }
            if sends_head {
                answer.begin_events();
                answer.chunk(event(&json!({"type": "response.created"})));
            }
            answer.wait_for_close();
        });
        let bursar = Bursar::before(&mock, FLEX);
        let reply = bursar.post_with(RESPONSES, &[("x-stainless-read-timeout", "2")], &ask(SOL));
        assert_eq!(reply.json()["status"], "completed");
        assert_eq!(bursar.column("ending"), ["cut_off", "complete"]);
        let lost = bursar.column("cost_usd")[0].as_f64().unwrap();
        assert!(lost > 0.0);
        assert_usd(&bursar.total()["saved_by_lever_usd"]["flex"], -lost);
    }
}

#[test]
fn a_refusal_of_flex_or_an_empty_account_is_not_waited_out() {
    for (status, error) in [
        (400, "Invalid service_tier argument"),
        (403, "Flex is not allowed here"),
        (429, "insufficient_quota"),
    ] {
        let mock = busy(usize::MAX, status, error);
        let bursar = Bursar::before(&mock, FLEX);
        assert_eq!(bursar.post(RESPONSES, &ask(SOL)).status, 200);
        assert_eq!(tiers(&mock), json!(["flex", null]));
    }
}

#[test]
fn an_error_that_is_not_about_flex_reaches_the_agent_unchanged() {
    let mock = busy(usize::MAX, 401, "Wrong key.");
    let bursar = Bursar::before(&mock, FLEX);
    let reply = bursar.post(RESPONSES, &ask(SOL));
    assert_eq!((reply.status, reply.json()), (401, json!({"error": {"message": "Wrong key."}})));
    assert_eq!(mock.count(), 1);
}

#[test]
fn advice_prices_flex_for_sessions_with_one_prompt() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    Talk::new(Dialect::Responses, "Unattended.").send(&bursar, &mock);
    let without_flex = Talk::new(Dialect::Responses, "On a model without it.");
    Talk { model: "gpt-6.2-astra".into(), ..without_flex }.send(&bursar, &mock);
    let mut attended = Talk::new(Dialect::Responses, "Attended.");
    attended.send(&bursar, &mock);
    attended.chat("Done.", "And now?").send(&bursar, &mock);
    let advice = bursar.json(&["advise"]);
    let flex = advice["findings"].as_array().unwrap().iter().find(|one| one["kind"] == "flex_tier");
    assert_usd(&flex.unwrap()["usd_per_week"], 0.002);
}

#[test]
fn flex_is_stopped_where_it_is_refused_again() {
    let mock = busy(usize::MAX, 400, "Flex is not available for this model.");
    let bursar = Bursar::before(&mock, FLEX);
    for task in ["One.", "Two.", "Three."] {
        Talk::new(Dialect::Responses, task).send(&bursar, &mock);
    }
    assert_eq!(tiers(&mock), json!(["flex", null, "flex", null, null]));
    bursar.tick();
    assert_eq!(bursar.json(&["report"])["levers_off"][0]["lever"], "flex");
}
