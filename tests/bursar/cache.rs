//! Cache markers, and the rule that what was sent once is sent the same again.

use crate::support::*;

fn marker_count(body: &Value) -> usize {
    body.to_string().matches("\"cache_control\"").count()
}

#[test]
fn an_agent_without_markers_reads_its_history_from_the_cache() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "mode = \"lossless\"");
    let mut talk = Talk::new(Dialect::Anthropic, "go");
    talk.send(&bursar, &provider.mock);
    for step in 0..5 {
        let cached = provider.last_bill("cache_read_input_tokens")
            + provider.last_bill("cache_creation_input_tokens");
        talk.shell("make", &log(&step.to_string(), 300));
        assert_eq!(talk.send(&bursar, &provider.mock), talk.own());
        assert_eq!(
            (provider.last_bill("cache_read_input_tokens"), provider.last_bill("input_tokens")),
            (cached, 0)
        );
    }
    assert!(bursar.total()["saved_by_lever_usd"]["markers"].as_f64() > Some(0.05));
}

#[test]
fn an_agents_own_markers_stay_and_only_a_real_gap_is_mended() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "mode = \"lossless\"");
    let mut talk = Talk::caching(SONNET);
    talk.read("a.rs", &source("a", 300)).send(&bursar, &provider.mock);
    assert_eq!(provider.mock.last().json(), talk.body());

    // The entry at the old end now lies beyond the 20 blocks that a marker looks back.
    let cached = provider.last_bill("cache_creation_input_tokens");
    (0..15).for_each(|step| _ = talk.chat(&format!("answer {step}"), &format!("question {step}")));
    talk.send(&bursar, &provider.mock);
    assert_eq!(
        (marker_count(&provider.mock.last().json()), provider.last_bill("cache_read_input_tokens")),
        (3, cached)
    );
}

#[test]
fn no_set_of_markers_becomes_illegal() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    let mut rng = fastrand::Rng::with_seed(14);
    for case in 0..60 {
        let mut talk = Talk::new(Dialect::Anthropic, &format!("case {case}"));
        let (long, marked) = (rng.usize(0..=4), rng.usize(0..=4));
        for round in 0..3 {
            for step in 0..rng.usize(1..14) {
                talk.read(&format!("{round}-{step}.rs"), &source("a", rng.usize(1..60)))
                    .think("opaque");
            }
            let mut body = talk.body();
            let last = talk.messages.len() - 1;
            if rng.bool() {
                body["messages"][last]["content"]
                    .as_array_mut()
                    .unwrap()
                    .push(json!({"type": "text", "text": ""}));
            }
            let places = [
                "/tools/2".to_owned(),
                "/system/0".into(),
                "/messages/0/content/0".into(),
                format!("/messages/{last}/content/0"),
            ];
            for (at, place) in places
                .iter()
                .enumerate()
                .filter(|(at, _)| marked == 4 || *at < marked && rng.bool())
            {
                body.pointer_mut(place).unwrap()["cache_control"] =
                    json!({"type": "ephemeral", "ttl": if at < long { "1h" } else { "5m" }});
            }
            bursar.post(MESSAGES, &body);
            let sent = provider.mock.last().json();
            assert!(places.iter().all(|place| {
                body.pointer(place)
                    .unwrap()
                    .get("cache_control")
                    .is_none_or(|own| sent.pointer(place).unwrap()["cache_control"] == *own)
            }));
        }
    }
    assert_eq!(bursar.column("status"), [200; 180]);
}

#[test]
fn openai_gets_a_stable_cache_key_and_a_chatgpt_login_gets_no_new_field() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut talk = Talk::new(Dialect::Responses, "go");
    talk.send(&bursar, &mock);
    talk.read("a.rs", "short").send(&bursar, &mock);
    let keys: Vec<Value> =
        mock.requests().iter().map(|request| request.json()["prompt_cache_key"].take()).collect();
    assert!(keys[0].is_string() && keys[0] == keys[1], "{keys:?}");

    bursar.post("/chatgpt/responses", &talk.body());
    assert_eq!(mock.last().json(), talk.body());
    assert_usd(&bursar.total()["api_equivalent_usd"], 0.004);
    assert_has(&bursar.run(&["report"]), "API-equivalent");
}

#[test]
fn markers_that_a_gateway_refuses_twice_are_turned_off() {
    let provider = Provider::new();
    provider.state.lock().refuses = Some("cache_control");
    let mut bursar = Bursar::before(&provider.mock, "");
    for task in ["one", "two", "three"] {
        let mut talk = Talk::new(Dialect::Anthropic, task);
        talk.send(&bursar, &provider.mock);
        bursar.tick();
        bursar.restart();
        talk.read("a.rs", "short").send(&bursar, &provider.mock);
    }
    assert_eq!(bursar.column("status"), [400, 200, 200, 400, 200, 200, 200, 200]);
    assert_has(&bursar.run(&["report"]), "the provider refused it more than once");
}

#[test]
fn the_prefix_survives_kill_9_and_changed_settings_in_every_dialect() {
    for dialect in Dialect::ALL {
        let mock = Mock::plain();
        let mut bursar = Bursar::before(&mock, "[compaction]\nclearing = false");
        let mut talk = Talk::new(dialect, "go");
        talk.session = talk.session.filter(|_| dialect != Dialect::Gemini);
        let mut before = talk.send(&bursar, &mock);
        for step in 0..30 {
            match step {
                8 | 22 => bursar.restart(),
                12 => bursar.configure(
                    "[compaction]\nclearing = false\n[trim]\nover_bytes = 2000\nkeep_bytes = 500",
                ),
                16 => bursar.configure("mode = \"observe\""),
                20 => bursar.configure("[compaction]\nclearing = false"),
                25 => _ = bursar.run(&["purge"]),
                _ => {}
            }
            let sent = talk
                .shell(&format!("make {step}"), &log(&step.to_string(), 200))
                .send(&bursar, &mock);
            assert_eq!(sent[..before.len()], before, "{dialect:?}, step {step}");
            assert_eq!(
                sent.last() == talk.own().last(),
                (16..20).contains(&step),
                "{dialect:?}, step {step}"
            );
            before = sent;
        }
        assert_eq!(
            bursar.json(&["report", "--by", "session"])["rows"].as_array().unwrap().len(),
            1
        );
    }
}

#[test]
fn what_we_add_stays_in_its_turn_and_out_of_system_and_tools() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "[cache]\nrenewals = false\nlifetimes = false");
    let mut talk = crate::compaction::long_talk(OPUS, &bursar, &provider, 12);
    provider.sleep(&bursar, 3600);
    let with_note = talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
    assert!(matches!(with_note.last(), Some(Piece::Text(note)) if note.starts_with("[bursar")));
    provider.sleep(&bursar, 60);
    assert_eq!(
        talk.read("z.rs", "short").send(&bursar, &provider.mock)[..with_note.len()],
        with_note
    );
    let (sent, own) = (provider.mock.last().json(), talk.body());
    assert_eq!((&sent["system"], &sent["tools"]), (&own["system"], &own["tools"]));
}

#[test]
fn what_went_up_whole_stays_whole_on_a_retry_or_a_rewind() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "mode = \"observe\"");
    let mut talk = Talk::caching(SONNET);
    let whole = talk.shell("make", &log("a", 900)).send(&bursar, &mock);
    talk.clone().read("a.rs", "short").send(&bursar, &mock);
    bursar.configure("");
    assert_eq!((talk.send(&bursar, &mock), &whole), (talk.own(), &talk.own()));
}

#[test]
fn with_the_ledger_locked_old_edits_are_replayed_and_no_new_ones_are_made() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut talk = Talk::caching(SONNET);
    let before = talk.shell("make a", &log("a", 900)).send(&bursar, &mock);
    let lock = bursar.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let during = talk.shell("make b", &log("b", 900)).send(&bursar, &mock);
    assert_eq!((&during[..before.len()], during.last()), (&before[..], talk.own().last()));
    drop(lock);
    assert_eq!(talk.send(&bursar, &mock), during);
}
