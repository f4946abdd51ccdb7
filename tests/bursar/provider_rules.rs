//! What providers bill and refuse, as far as the other files do not cover it.

use crate::compaction::{NO_PAUSE_LEVERS, long_talk, step};
use crate::support::*;

const SMALL_CEILING: &str = "[compaction]\nceiling_tokens = 12000\nclearing = false\n";

/// Each answer thinks for 20,000 tokens that it does not show, and each later prompt pays for them.
fn thinking_mock() -> Mock {
    Mock::new(|request, answer| {
        let thoughts = request.text().matches(r#""type":"thinking""#).count();
        let input = request.body.len() / 4 + thoughts * 20_000;
        answer.json(200, &message(OPUS, json!({"input_tokens": input, "output_tokens": 20_000})));
    })
}

fn think_for_three_turns(bursar: &Bursar, mock: &Mock) -> Talk {
    let mut talk = Talk { prefix: "/p/shop".into(), ..Talk::caching(OPUS) };
    talk.send(bursar, mock);
    for name in ["a", "b", "c"] {
        talk.read(name, "short").think(name).send(bursar, mock);
    }
    talk
}

#[test]
fn earlier_thinking_is_a_source_of_the_bill() {
    let mock = thinking_mock();
    let bursar = Bursar::before(&mock, "");
    think_for_three_turns(&bursar, &mock);
    let report = bursar.json(&["report", "--by", "source"]);
    let thinking = report["rows"].as_array().unwrap().iter().find(|row| row["key"] == "thinking");
    let input = thinking.unwrap()["input_tokens"].as_u64().unwrap();
    assert!(input.abs_diff(120_000) < 1000, "{input}");
}

#[test]
fn a_hold_counts_the_thinking_of_the_last_answer() {
    let mock = thinking_mock();
    let bursar = Bursar::before(&mock, "");
    let mut talk = think_for_three_turns(&bursar, &mock);
    let used =
        ["input_tokens", "output_tokens"].map(|class| bursar.total()[class].as_u64().unwrap());
    // The next prompt has some 83,000 tokens, and would seem to have 63,000 without that thinking.
    let limit = (used[0] + used[1] + 80_000).to_string();
    bursar.run(&["budget", "set", "shop", &limit, "--tokens", "--per", "total"]);
    assert_has(&talk.read("d", "short").think("d").try_send(&bursar).text(), "billing_error");
}

#[test]
fn a_billing_line_that_changes_with_each_call_is_no_change_of_prompt() {
    let mock = Mock::new(|request, answer| {
        let size = request.body.len() / 4;
        let usage =
            json!({"input_tokens": 0, "cache_creation_input_tokens": size, "output_tokens": 9});
        answer.json(200, &message(SONNET, usage));
    });
    let bursar = Bursar::before(&mock, "");
    let mut talk = Talk::caching(SONNET);
    for number in 0..2 {
        let mut body = talk.chat(&format!("Answer {number}."), "Go on.").body();
        let line =
            json!({"type": "text", "text": format!("x-anthropic-billing-header: cch={number}")});
        body["system"].as_array_mut().unwrap().insert(0, line);
        bursar.post(MESSAGES, &body);
        assert_eq!(mock.last().json(), body);
    }
    assert_eq!(bursar.column("miss_cause")[1], "unknown");
}

/// Sends twelve turns on Opus, each with that change to its body.
fn summarised_with(change: impl Fn(&mut Value)) -> Provider {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, &format!("{NO_PAUSE_LEVERS}{SMALL_CEILING}"));
    let mut talk = Talk::caching(OPUS);
    for number in 0..12 {
        let mut body = talk.body();
        change(&mut body);
        assert_eq!(bursar.post(MESSAGES, &body).status, 200);
        bursar.tick();
        let name = format!("f{number}");
        talk.read(&name, &source(&name, 200)).think(&provider.state.lock().signature);
    }
    provider
}

#[test]
fn a_signed_summary_is_asked_for_without_the_fields_that_exclude_it() {
    let provider = summarised_with(|body| {
        body["stop_sequences"] = json!(["END"]);
        body["tool_choice"] = json!({"type": "any"});
        body["output_config"] = json!({"effort": "high", "format": {"type": "json_schema"}});
        body["context_management"] = json!({"edits": [{"type": "clear_thinking_20251015"}]});
    });
    let asked =
        provider.mock.requests().into_iter().find(Request::asks_for_summary).unwrap().json();
    for field in ["stop_sequences", "tool_choice", "context_management"] {
        assert!(asked.get(field).is_none(), "{field}");
    }
    assert_eq!(
        (&asked["output_config"], &asked["max_tokens"]),
        (&json!({"effort": "high"}), &json!(16_000))
    );
    assert_eq!(asked["messages"].as_array().unwrap().last().unwrap()["role"], "user");
}

#[test]
fn a_task_budget_that_counts_down_gets_no_signed_summary() {
    let provider =
        summarised_with(|body| body["output_config"] = json!({"task_budget": {"remaining": 9}}));
    assert_eq!(provider.mock.count(), 12);
}

#[test]
fn a_system_message_that_a_signed_summary_ends_is_given_again() {
    let rule = json!({"role": "system", "content": [{"type": "text", "text": "Never push."}]});
    let provider =
        summarised_with(|body| body["messages"].as_array_mut().unwrap().insert(1, rule.clone()));
    let sent = provider.mock.last_turn().json();
    let messages = sent["messages"].as_array().unwrap();
    let at = messages.iter().position(|message| *message == rule).unwrap();
    assert_eq!(
        (&messages[0]["content"][0]["type"], &messages[at - 1]["role"]),
        (&json!("compaction"), &json!("user"))
    );
}

#[test]
fn a_summary_by_another_model_gets_only_what_that_model_takes() {
    let first_summary = |dialect: Dialect, model: &str| {
        let mock = Mock::new(|request, answer| {
            let size = request.body.len() / 4;
            answer.json(
                200,
                &json!({"type": "message", "usage": {"input_tokens": size, "prompt_tokens": size}}),
            );
        });
        let bursar = Bursar::before(&mock, &format!("{SMALL_CEILING}summary_model = {model:?}"));
        let mut talk = Talk {
            headers: vec![("anthropic-beta", "for-the-agents-model")],
            ..Talk::new(dialect, "Go.")
        };
        for name in ["a", "b", "c", "d", "e", "f"] {
            talk.read(name, &source(name, 200)).send(&bursar, &mock);
            bursar.tick();
        }
        mock.requests().into_iter().find(Request::asks_for_summary).unwrap()
    };
    assert_eq!(
        first_summary(Dialect::Anthropic, "claude-haiku-4-5").header("anthropic-beta"),
        None
    );
    let body = first_summary(Dialect::Chat, "o3").json();
    assert!(body.get("max_tokens").is_none() && body["max_completion_tokens"].is_u64());
}

#[test]
fn a_switch_to_an_older_model_and_back_voids_no_thinking() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = long_talk(OPUS, &bursar, &provider, 14);
    // Each model finds a cold cache, which is the time to clear.
    provider.sleep(&bursar, 600);
    talk.model = SONNET.into();
    talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
    provider.sleep(&bursar, 600);
    talk.model = OPUS.into();
    step(&mut talk, &bursar, &provider);
    assert_eq!(provider.state.lock().cleared, 10);
    assert!(bursar.column("status").iter().all(|status| status == 200));
}

#[test]
fn a_call_without_reported_usage_is_in_the_journal_before_its_answer_ends() {
    let mock = Mock::new(|_, answer| answer.json(200, &message(SONNET, Value::Null)));
    let mut bursar = Bursar::before(&mock, "");
    let lock = bursar.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    bursar.post(MESSAGES, &hello(SONNET));
    bursar.kill();
    drop(lock);
    bursar.start();
    let call = &bursar.calls()[0];
    assert_eq!((&call["ending"], &call["estimated"]), (&json!("complete"), &json!(1)));
}
