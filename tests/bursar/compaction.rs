//! Clearing and summaries.

use crate::support::*;

pub const NO_PAUSE_LEVERS: &str = "[cache]\nrenewals = false\nlifetimes = false\n";

/// Reads a file, with thinking that is signed as the provider expects.
pub fn step(talk: &mut Talk, bursar: &Bursar, provider: &Provider) -> Vec<Piece> {
    let (name, signature) =
        (format!("f{}", talk.messages.len()), provider.state.lock().signature.clone());
    talk.read(&format!("{name}.rs"), &source(&name, 200))
        .think(&signature)
        .send(bursar, &provider.mock)
}

pub fn long_talk(model: &str, bursar: &Bursar, provider: &Provider, steps: usize) -> Talk {
    let mut talk = Talk::caching(model);
    talk.send(bursar, &provider.mock);
    (0..steps).for_each(|_| _ = step(&mut talk, bursar, provider));
    talk
}

fn cleared(pieces: &[Piece]) -> usize {
    pieces
        .iter()
        .filter(
            |piece| matches!(piece, Piece::Result(_, text) if text.contains("old output cleared")),
        )
        .count()
}

fn words(pieces: &[Piece]) -> String {
    pieces
        .iter()
        .filter_map(|piece| if let Piece::Text(text) = piece { Some(text.as_str()) } else { None })
        .collect()
}

#[test]
fn a_cold_cache_is_the_time_to_clear_and_the_result_stays_put() {
    let provider = Provider::new();
    let mut bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = long_talk(SONNET, &bursar, &provider, 14);
    assert_eq!(talk.send(&bursar, &provider.mock), talk.own());
    provider.sleep(&bursar, 600);
    let after = talk.chat("Done.", "Now the docs.").send(&bursar, &provider.mock);
    assert_eq!(cleared(&after), 9);
    assert_has(&bursar.run(&["why"]), "cleared 9 old results");
    let Piece::Result(_, stub) = &after[3] else { panic!("{:?}", after[3]) };
    assert_eq!(
        bursar.run(&["expand", &stub.split("bursar expand ").nth(1).unwrap()[..12]]),
        source("f1", 200)
    );

    bursar.restart();
    assert_eq!(step(&mut talk, &bursar, &provider)[..after.len()], after);
    assert!(provider.last_bill("cache_creation_input_tokens") < 3000);
    assert!(bursar.total()["saved_by_lever_usd"]["clearing"].as_f64() > Some(0.05));
}

#[test]
fn a_warm_cache_is_rewritten_rarely_and_at_a_profit() {
    let bill = |settings: &str| {
        let provider = Provider::new();
        let bursar = Bursar::before(&provider.mock, settings);
        long_talk(SONNET, &bursar, &provider, 90);
        (
            bursar.total(),
            bursar.column("miss_cause").iter().filter(|cause| !cause.is_null()).count(),
        )
    };
    let ((direct, _), (total, rewrites)) = (bill("mode = \"observe\""), bill(""));
    let [direct_usd, usd, estimate, forecast] = [
        &direct["cost_usd"],
        &total["cost_usd"],
        &total["without_bursar_usd"],
        &direct["would_save_usd"],
    ]
    .map(|usd| usd.as_f64().unwrap());
    assert!(
        (1..=4).contains(&rewrites) && usd < 0.8 * direct_usd,
        "{rewrites} rewrites, {usd} of {direct_usd}"
    );
    assert!((estimate / direct_usd - 1.0).abs() < 0.03, "{estimate} for {direct_usd}");
    assert!(
        (forecast - (direct_usd - usd)).abs() < 0.03 * direct_usd,
        "{forecast} for {}",
        direct_usd - usd
    );
    assert_usd(&direct["net_saved_usd"], 0.0);
}

#[test]
fn bound_thinking_survives_because_the_provider_clears() {
    for model in [OPUS, "claude-future-9"] {
        let provider = Provider::new();
        let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
        let mut talk = long_talk(model, &bursar, &provider, 14);
        talk.headers.push(("anthropic-beta", "the-agents-own"));
        provider.sleep(&bursar, 600);
        assert_eq!(cleared(&talk.chat("Done.", "Go on.").send(&bursar, &provider.mock)), 0);
        assert_eq!(
            provider.mock.last().header("anthropic-beta"),
            Some("the-agents-own,context-management-2025-06-27")
        );
        for _ in 0..4 {
            let cached = provider.last_bill("cache_read_input_tokens")
                + provider.last_bill("cache_creation_input_tokens");
            step(&mut talk, &bursar, &provider);
            assert_eq!(provider.last_bill("cache_read_input_tokens"), cached);
            assert_eq!(provider.state.lock().cleared, 9);
        }
        assert!(bursar.column("status").iter().all(|status| status == 200));
    }
}

#[test]
fn clearing_that_the_provider_refuses_is_recovered_from_once() {
    let provider = Provider::new();
    provider.state.lock().refuses = Some("context_management");
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = long_talk(OPUS, &bursar, &provider, 14);
    for round in 0..2 {
        provider.sleep(&bursar, 600);
        assert_eq!(
            talk.chat("Done.", &format!("Go on, {round}.")).send(&bursar, &provider.mock),
            talk.own()
        );
    }
    assert_eq!(bursar.column("status")[15..], [400, 200, 200]);
    assert_has(&bursar.run(&["why"]), "clearing: turned off in this conversation");
}

#[test]
fn a_read_that_something_points_to_is_not_lost() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = long_talk(SONNET, &bursar, &provider, 14);
    talk.read("f1.rs", "File unchanged since last read.").send(&bursar, &provider.mock);
    talk.read("f3.rs", &source("f3", 200)).send(&bursar, &provider.mock);
    provider.sleep(&bursar, 600);
    let (sent, own) = (talk.chat("Done.", "Go on.").send(&bursar, &provider.mock), talk.own());
    assert!(cleared(&sent) > 5 && sent[..7] == own[..7]);
    assert_has(
        &talk
            .read("f5.rs", "File unchanged since last read.")
            .newest_result(&bursar, &provider.mock),
        &source("f5", 200),
    );
}

#[test]
fn command_output_sent_as_user_text_is_cleared_and_other_user_text_is_not() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = Talk::caching(SONNET);
    talk.chat("What is the log?", &log("pasted", 200));
    for step in 0..14 {
        let output = format!(
            "<returncode>0</returncode>\n<output>\n{}</output>",
            source(&format!("f{step}"), 200)
        );
        talk.chat(&format!("```bash\ncat f{step}.rs\n```"), &output).send(&bursar, &provider.mock);
    }
    provider.sleep(&bursar, 600);
    let sent = words(&talk.chat("Done.", "Go on.").send(&bursar, &provider.mock));
    assert!(
        sent.contains(&log("pasted", 200))
            && !sent.contains("f0_value")
            && sent.contains("f13_value")
    );
}

#[test]
fn summaries_keep_pairs_and_the_users_words_in_every_dialect() {
    for (dialect, model_answers) in
        Dialect::ALL.into_iter().flat_map(|dialect| [(dialect, true), (dialect, false)])
    {
        let mock = Mock::new(move |request, answer| {
            let (size, text) = (request.body.len() / 4, "The model's summary.");
            answer.json(if request.asks_for_summary() && !model_answers { 500 } else { 200 }, &match dialect {
                Dialect::Anthropic => json!({"type": "message", "content": [{"type": "text", "text": text}], "usage": {"input_tokens": size, "output_tokens": 9}}),
                Dialect::Chat => json!({"choices": [{"message": {"content": text}}], "usage": {"prompt_tokens": size, "completion_tokens": 9}}),
                Dialect::Responses => json!({"object": "response", "status": "completed", "output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}], "usage": {"input_tokens": size, "output_tokens": 9}}),
                Dialect::Gemini => json!({"candidates": [{"content": {"parts": [{"text": text}]}}], "usageMetadata": {"promptTokenCount": size, "candidatesTokenCount": 9}}),
            });
        });
        let bursar =
            Bursar::before(&mock, "[compaction]\nceiling_tokens = 20000\nclearing = false");
        let mut talk = Talk::new(dialect, "Always pass --frozen.");
        talk.read("AGENTS.md", "Never push to main.");
        let mut sent = Vec::new();
        for step in 0..50 {
            let texts = ["a", "b", "c"].map(|part| source(&format!("{part}{step}"), 50));
            talk.tools(
                &texts
                    .each_ref()
                    .map(|text| ("Read", json!({"file_path": &text[6..10]}), text.as_str())),
            );
            if step == 5 {
                talk.chat("Noted.", "And use port 4711.");
            }
            sent = talk.send(&bursar, &mock);
            bursar.tick();
            assert!(mock.last_turn().body.len() / 4 < 24_000, "{dialect:?}, step {step}");
        }
        let said = words(&sent);
        for kept in [
            "Always pass --frozen.",
            "And use port 4711.",
            "Never push to main.",
            if model_answers { "The model's summary." } else { "Files read:" },
        ] {
            assert_has(&said, kept);
        }
        assert!(said.matches("a summary of earlier turns").count() <= 3);
        assert_eq!(sent.last(), talk.own().last());
        assert_eq!(
            bursar.total()["own_requests"],
            mock.requests().iter().filter(|request| request.asks_for_summary()).count()
        );
    }
}

#[test]
fn a_binding_model_gets_the_providers_signed_summary() {
    let provider = Provider::new();
    let bursar =
        Bursar::before(&provider.mock, "[compaction]\nceiling_tokens = 30000\nclearing = false");
    let mut talk = long_talk(OPUS, &bursar, &provider, 0);
    let mut sent = Vec::new();
    for _ in 0..30 {
        sent = step(&mut talk, &bursar, &provider);
        bursar.tick();
    }
    assert_eq!(sent[0], Piece::Thought("by-the-provider".into()));
    assert_has(&words(&sent), "Fix the build.");
    assert!(
        sent.len() < talk.own().len() / 2
            && bursar.column("status").iter().all(|status| status == 200)
    );
}

#[test]
fn a_login_makes_no_call_of_ours_and_gets_a_digest() {
    let provider = Provider::new();
    let bursar =
        Bursar::before(&provider.mock, "[compaction]\nceiling_tokens = 20000\nclearing = false");
    let mut talk =
        Talk { headers: vec![("authorization", "Bearer sk-ant-oat01-x")], ..Talk::caching(SONNET) };
    talk.send(&bursar, &provider.mock);
    let sent = (0..20).map(|_| step(&mut talk, &bursar, &provider)).last().unwrap();
    provider.pause(&bursar, 400);
    assert_has(&words(&sent), "Files read:");
    assert_eq!(provider.mock.count(), 21);
}

#[test]
fn counting_rewinding_forking_and_the_agents_compaction_keep_working() {
    let provider = Provider::new();
    let (mock, bursar) = (&provider.mock, Bursar::before(&provider.mock, NO_PAUSE_LEVERS));
    let mut talk = long_talk(SONNET, &bursar, &provider, 3);
    let early = talk.clone();
    talk.shell("make", &log("a", 900));
    let count = |talk: &Talk| {
        bursar.post_with(
            &format!("{MESSAGES}/count_tokens"),
            &[("x-session-id", talk.session.as_ref().unwrap())],
            &talk.body(),
        )
    };
    let counted = count(&talk).json()["input_tokens"].as_u64().unwrap();
    assert!(!bursar.home().join("originals").exists());
    talk.send(&bursar, mock);
    assert_eq!(
        counted,
        provider.last_bill("cache_read_input_tokens")
            + provider.last_bill("cache_creation_input_tokens")
    );

    (0..10).for_each(|_| _ = step(&mut talk, &bursar, &provider));
    provider.sleep(&bursar, 600);
    let after = talk.chat("Done.", "Go on.").send(&bursar, mock);
    assert!(cleared(&after) > 5);
    let mut fork = Talk { session: Some("fork".into()), ..talk.clone() };
    assert_eq!(fork.chat("Well.", "Try another way.").send(&bursar, mock)[..after.len()], after);
    assert_eq!(early.send(&bursar, mock).last(), early.own().last());

    let compacted = Talk {
        messages: vec![
            json!({"role": "user", "content": [{"type": "text", "text": log("summary", 200)}]}),
        ],
        ..talk
    };
    assert_eq!(compacted.send(&bursar, mock), compacted.own());
    assert_eq!(bursar.column("miss_cause").last().unwrap(), "agent_compacted");
}

#[test]
fn a_summary_that_is_no_smaller_is_not_used() {
    let mock = Mock::new(|request, answer| {
        let content = json!([{"type": "text", "text": log("rambling", 3000)}]);
        answer.json(200, &json!({"type": "message", "content": content, "usage": {"input_tokens": request.body.len() / 4, "output_tokens": 9}}));
    });
    let bursar = Bursar::before(&mock, "[compaction]\nceiling_tokens = 20000\nclearing = false");
    let mut talk = Talk::caching(SONNET);
    for step in 0..20 {
        assert!(
            !words(
                &talk.read(&format!("{step}.rs"), &source("a", 200 + step)).send(&bursar, &mock)
            )
            .contains("rambling")
        );
        bursar.tick();
    }
    assert_eq!(bursar.total()["own_requests"], 1);
    assert!(mock.last().body.len() / 4 < 24_000);
}

#[test]
fn a_rewrite_that_loses_money_is_reported_as_a_loss() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    let mut talk = long_talk(SONNET, &bursar, &provider, 5);
    talk.chat(&log("long", 5000), "Thanks.").send(&bursar, &provider.mock);
    (0..2).for_each(|_| _ = talk.chat("Yes.", "And?").send(&bursar, &provider.mock));
    bursar.configure("[compaction]\nceiling_tokens = 50000\nsummaries = false");
    assert_eq!(cleared(&talk.chat("Done.", "Bye.").send(&bursar, &provider.mock)), 5);
    let report = bursar.json(&["report"]);
    assert!(report["total"]["net_saved_usd"].as_f64() < Some(-0.2), "{report}");
    assert_eq!(report["misses"][0]["cause"], "bursar_compacted");
    assert_has(&bursar.run(&["report"]), "Estimated net saving: -$");
}

#[test]
fn usage_far_below_our_own_count_invents_no_saving() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut talk = Talk::new(Dialect::Gemini, &log("task", 3000));
    talk.shell("make", &log("a", 300)).send(&bursar, &mock);
    talk.read("a.rs", "short").send(&bursar, &mock);
    let total = bursar.total();
    assert_eq!(total["saved_by_lever_usd"]["markers"], 0.0);
    assert!(
        total["net_saved_usd"].as_f64().unwrap() < total["cost_usd"].as_f64().unwrap() / 10.0,
        "{total}"
    );
}

#[test]
fn no_digest_voids_bound_thinking() {
    let provider = Provider::new();
    let bursar =
        Bursar::before(&provider.mock, "[compaction]\nceiling_tokens = 9000\nclearing = false");
    let login = vec![("authorization", "Bearer sk-ant-oat01-x")];
    let mut talk = Talk { headers: login, ..Talk::caching(OPUS) };
    talk.send(&bursar, &provider.mock);
    (0..8).for_each(|_| _ = step(&mut talk, &bursar, &provider));
    assert_eq!(talk.chat("Done.", "Go on.").send(&bursar, &provider.mock), talk.own());
}
