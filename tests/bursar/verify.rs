//! `bursar verify`.

use std::io::Write;
use std::process::{Output, Stdio};

use crate::compaction::{NO_PAUSE_LEVERS, long_talk};
use crate::support::*;

const KEY: &str = "sk-ant-api03-made-up";

fn before(mock: &Mock, settings: &str) -> Bursar {
    let mut bursar = Bursar::before(mock, settings);
    bursar.environment.push(("BURSAR_PORT", bursar.port.to_string()));
    bursar.environment.push(("ANTHROPIC_API_KEY", KEY.into()));
    bursar
}

fn answering(bursar: &Bursar, answer: &str) -> Output {
    let mut command = bursar.command();
    command.arg("verify").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

/// The rules that get that verdict.
fn rules(report: &Value, verdict: &str) -> String {
    let rules =
        report["rules"].as_array().unwrap().iter().filter(|rule| rule["verdict"] == verdict);
    Vec::from_iter(rules.map(|rule| rule["rule"].as_str().unwrap())).join(" ")
}

#[test]
fn it_shows_the_most_that_it_costs_asks_and_books_its_calls() {
    let provider = Provider::new();
    let bursar = before(&provider.mock, "");
    for answer in ["", "n\n", "maybe\n"] {
        assert!(!answering(&bursar, answer).status.success());
    }
    assert_eq!(provider.mock.count(), 0);

    let output = answering(&bursar, "Y\r\n");
    let [table, question] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(table.matches(" holds ").count(), 6, "{table}{question}");
    assert_has(&question, &format!("at 127.0.0.1:{}", provider.mock.port));
    let most: f64 = question.split("at most $").nth(1).unwrap()[..4].parse().unwrap();
    let spent = bursar.total()["cost_usd"].as_f64().unwrap();
    assert!(0.0 < spent && spent <= most && most < 0.2, "{spent} of {most}");
    assert_eq!(bursar.column("purpose"), vec!["verify"; provider.mock.count()]);
    assert_has(&bursar.run(&["why"]), "Session verify-");
    assert_eq!(provider.mock.last().header("x-api-key"), Some(KEY));
    assert_eq!(provider.mock.last().header("x-bursar-probe"), None);
    for file in files(bursar.home()).iter().filter(|file| file.is_file()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(KEY), "{file:?}");
    }
}

#[test]
fn it_names_the_one_rule_that_a_provider_does_not_keep() {
    for rule in ["renewal", "clearing", "keep", "lifetimes", "thinking", "compaction"] {
        let provider = Provider::new();
        provider.state.lock().breaks = Some(rule);
        let model = if rule == "thinking" { SONNET } else { OPUS };
        let report = before(&provider.mock, "").json(&["verify", "--yes", "--model", model]);
        assert_eq!(
            (&*rules(&report, "differs"), &*rules(&report, "unknown")),
            (rule, ""),
            "{report}"
        );
    }
}

#[test]
fn the_planner_goes_by_the_verdicts_until_the_next_probe() {
    let provider = Provider::new();
    provider.state.lock().breaks = Some("clearing");
    let mut bursar = before(&provider.mock, NO_PAUSE_LEVERS);
    let cleared_after_a_pause = |bursar: &Bursar| {
        let mut talk = long_talk(OPUS, bursar, &provider, 14);
        provider.sleep(bursar, 600);
        talk.chat("Done.", "Go on.").send(bursar, &provider.mock);
        provider.state.lock().cleared
    };
    assert_has(&bursar.run(&["verify", "-y"]), "The clearing rule differs");
    assert_has(&bursar.run(&["report"]), "`bursar verify` found that");
    bursar.restart();
    assert_eq!(cleared_after_a_pause(&bursar), 0);

    provider.state.lock().breaks = None;
    bursar.run(&["verify", "-y", "--port", &bursar.port.to_string()]);
    assert_eq!(cleared_after_a_pause(&bursar), 9);
}

#[test]
fn a_silent_loss_of_reasoning_is_found_at_openai() {
    let mock = Mock::new(|request, answer| {
        let body = request.json();
        let is_renewal = body["prompt_cache_options"]["prewarm"] == true;
        let cached = json!({if is_renewal { "cache_write_tokens" } else { "cached_tokens" }: 1100});
        let removed =
            json!({"type": "reasoning", "action": "removed", "reason": "prefix_mismatch"});
        let removed = Vec::from_iter((body["input"][1]["type"] == "reasoning").then_some(removed));
        answer.json(
            200,
            &json!({
                "object": "response", "status": "completed", "input_transformations": removed,
                "output": [{"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"}],
                "usage": {"input_tokens": 1100, "input_tokens_details": cached, "output_tokens": 9},
            }),
        );
    });
    let mut bursar = before(&mock, "");
    bursar.environment.push(("OPENAI_API_KEY", "sk-made-up".into()));
    let report = bursar.json(&["verify", "-y", "--model", "gpt-6.1-sol"]);
    assert_eq!((&*rules(&report, "holds"), &*rules(&report, "differs")), ("renewal", "thinking"));
    assert_eq!(mock.last().line, "POST /v1/responses");
    assert_eq!(mock.last().header("authorization"), Some("Bearer sk-made-up"));
    assert_eq!(rules(&bursar.json(&["verify", "openai", "-y"]), "differs"), "");
}

#[test]
fn a_gateways_key_goes_to_that_gateway() {
    let (vendor, gateway) = (Mock::plain(), Provider::new());
    let mut bursar = before(&vendor, "");
    bursar.environment.push(("ANTHROPIC_BASE_URL", gateway.mock.url()));
    bursar.run(&["verify", "-y"]);
    assert_eq!((vendor.count(), gateway.mock.count()), (0, 12));
}

#[test]
fn a_budgets_refusal_is_no_verdict() {
    let provider = Provider::new();
    let bursar = before(&provider.mock, "");
    for limit in ["0", "0.01"] {
        bursar.run(&["budget", "set", "--all", limit]);
        let error = bursar.fails(&["verify", "-y"]);
        assert_has(&error, "bursar budget set");
        assert!(!error.contains("provider") && !error.contains("model's name"), "{error}");
    }
    assert!(provider.mock.count() > 0);
    assert_eq!(bursar.json(&["report"])["levers_off"], json!([]));
}

#[test]
fn a_refusal_that_names_nothing_of_the_rule_is_no_verdict() {
    let mock = Mock::new(|request, answer| {
        if request.body.len() < 200 {
            answer.json(200, &message(OPUS, json!({"input_tokens": 9, "output_tokens": 1})));
        } else {
            answer.json(400, &json!({"error": {"message": "Your credit balance is too low."}}));
        }
    });
    let bursar = before(&mock, "");
    let report = bursar.json(&["verify", "-y"]);
    assert_eq!(rules(&report, "unknown"), "renewal clearing keep lifetimes thinking compaction");
    assert_eq!(bursar.json(&["report"])["levers_off"], json!([]));
}

#[test]
fn a_cache_that_never_hits_says_nothing_of_lifetimes() {
    let usage = json!({"input_tokens": 9, "cache_creation_input_tokens": 600, "output_tokens": 1});
    let mock = Mock::new(move |_, answer| answer.json(200, &message(OPUS, usage.clone())));
    let report = before(&mock, "").json(&["verify", "-y"]);
    assert_eq!((&*rules(&report, "holds"), &*rules(&report, "differs")), ("", "renewal"));
}

#[test]
fn a_server_that_is_no_such_api_gets_one_call() {
    let mock = Mock::new(|_, answer| answer.whole(200, &[], b"<html>Sign in</html>"));
    assert_has(&before(&mock, "").fails(&["verify", "-y"]), "check the upstream's URL");
    assert_eq!(mock.count(), 1);
}

#[test]
fn a_vendors_key_does_not_go_to_another_vendor() {
    let mock = Mock::plain();
    let bursar = before(&mock, "");
    for upstream in ["deepseek", "openrouter"] {
        assert_has(&bursar.fails(&["verify", "-y", upstream]), "Anthropic's and OpenAI's");
    }
    let error = bursar.fails(&["verify", "-y", "anthropic", "--model", "gpt-6.1-sol"]);
    assert_has(&error, "bursar verify openai");
    assert_eq!(mock.count(), 0);
}

#[test]
fn what_it_cannot_probe_is_refused_with_a_remedy() {
    let mock = Mock::new(|_, answer| answer.json(401, &json!({"error": {"message": KEY}})));
    let mut bursar = before(&mock, "");
    assert_has(&bursar.fails(&["verify", "-y", "openai"]), "set OPENAI_API_KEY");
    assert_has(&bursar.fails(&["verify", "-y", "gemini"]), "Anthropic's and OpenAI's");
    assert_has(&bursar.fails(&["verify", "-y", "no/where"]), "no upstream of that name");
    assert_has(&bursar.fails(&["verify", "-y", "--model", "claude-unheard"]), "has no price");
    assert_eq!(mock.count(), 0);
    let error = bursar.fails(&["verify", "-y"]);
    assert!(error.contains("check ANTHROPIC_API_KEY") && !error.contains(KEY), "{error}");
    bursar.environment.push(("ANTHROPIC_API_KEY", "sk-ant-oat01-made-up".into()));
    assert_has(&bursar.fails(&["verify", "-y"]), "subscription");
    assert_eq!((mock.count(), &bursar.json(&["report"])["levers_off"]), (1, &json!([])));
}
