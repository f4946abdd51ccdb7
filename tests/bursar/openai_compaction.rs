//! OpenAI's own compaction, on a model that binds its reasoning.

use std::collections::HashSet;

use parking_lot::Mutex;

use crate::support::*;

const ASTRA: &str = "gpt-6.2-astra";
const COMPACTED: &str = "sealed-by-openai";
const CEILING: &str = "compaction.ceiling_tokens = 30000";

fn input(request: &Request) -> Vec<Value> {
    request.json()["input"].as_array().unwrap().clone()
}

/// Caches each prompt whole, and answers a trigger with a compaction of that status.
fn openai(compaction_status: u16) -> Mock {
    openai_whose_compaction(compaction_status, true)
}

fn openai_whose_compaction(compaction_status: u16, reads_cache: bool) -> Mock {
    let cached = Mutex::new(HashSet::new());
    Mock::new(move |request, answer| {
        let unmarked = regex::Regex::new(r#","prompt_cache_breakpoint":\{[^}]*\}"#).unwrap();
        let mut prompt = request.json()["instructions"].to_string();
        let mut read = 0;
        for entry in input(request).iter().filter(|entry| entry["type"] != "compaction_trigger") {
            prompt += &unmarked.replace_all(&entry.to_string(), "");
            if cached.lock().contains(&prompt) && (reads_cache || !request.asks_for_summary()) {
                read = prompt.len() / 4;
            }
        }
        let size = prompt.len() / 4;
        cached.lock().insert(prompt);
        let details = json!({"cached_tokens": read, "cache_write_tokens": size - read});
        let usage =
            json!({"input_tokens": size, "input_tokens_details": details, "output_tokens": 600});
        let (status, output) = match request.asks_for_summary() {
            true => {
                (compaction_status, json!([{"type": "compaction", "encrypted_content": COMPACTED}]))
            }
            false => (200, json!([])),
        };
        answer.json(
            status,
            &json!({"object": "response", "status": "completed", "output": output, "usage": usage}),
        );
    })
}

fn work(talk: &mut Talk, bursar: &Bursar, mock: &Mock, steps: usize) -> Vec<Piece> {
    let mut sent = Vec::new();
    for _ in 0..steps {
        let name = format!("f{}", talk.messages.len());
        sent =
            talk.read(&format!("{name}.rs"), &source(&name, 150)).think(&name).send(bursar, mock);
        bursar.tick();
    }
    sent
}

fn task() -> Talk {
    let mut talk =
        Talk { model: ASTRA.into(), ..Talk::new(Dialect::Responses, "Always pass --frozen.") };
    talk.read("AGENTS.md", "Never push to main.");
    talk
}

fn compactions(mock: &Mock) -> Vec<Request> {
    mock.requests().into_iter().filter(Request::asks_for_summary).collect()
}

#[test]
fn it_pays_keeps_the_users_words_and_later_reasoning_and_is_not_overstated() {
    let run = |settings: &str| {
        let mock = openai(200);
        let bursar = Bursar::before(&mock, settings);
        let mut talk = task();
        work(&mut talk, &bursar, &mock, 5);
        talk.chat("Noted.", "And use port 4711.").send(&bursar, &mock);
        let sent = work(&mut talk, &bursar, &mock, 115);
        (bursar, mock, talk, sent)
    };
    let (bursar, mock, talk, sent) = run("");
    let own = talk.own();
    let kept =
        sent.iter().position(|piece| *piece == Piece::Thought(COMPACTED.into())).unwrap() + 1;
    assert_eq!(sent[kept..], own[own.len() - (sent.len() - kept)..]);
    assert!(sent.len() - kept >= 10 * 3);
    for words in ["Always pass --frozen.", "And use port 4711.", "Never push to main."] {
        assert_has(&format!("{:?}", &sent[..kept]), words);
    }
    let summary = bursar.calls().into_iter().find(|call| call["purpose"] == "summary").unwrap();
    assert_eq!(summary["cache_write_tokens"], 0);
    assert_eq!(compactions(&mock)[0].json()["stream"], false);

    let total = bursar.total();
    let direct = run("mode = 'observe'").0.total();
    let [usd, estimate, direct_usd, forecast] = [
        &total["cost_usd"],
        &total["without_bursar_usd"],
        &direct["cost_usd"],
        &direct["would_save_usd"],
    ]
    .map(|usd| usd.as_f64().unwrap());
    assert!(usd < 0.9 * direct_usd, "{usd} of {direct_usd}");
    assert!((estimate / direct_usd - 1.0).abs() < 0.03, "{estimate} for {direct_usd}");
    assert!(forecast > 0.0 && forecast < direct_usd - usd + 0.03 * direct_usd, "{forecast}");
}

#[test]
fn a_restart_a_fork_and_the_agents_own_compaction_build_on_it() {
    let mock = openai(200);
    let mut bursar = Bursar::before(&mock, CEILING);
    let mut talk = task();
    let sent = work(&mut talk, &bursar, &mock, 18);
    assert!(sent.contains(&Piece::Thought(COMPACTED.into())));
    let entries = input(&mock.last_turn());

    bursar.configure("mode = 'lossless'");
    bursar.restart();
    let mut fork = Talk { session: Some("fork".into()), ..talk.clone() };
    assert_eq!(fork.chat("Well.", "Try another way.").send(&bursar, &mock)[..sent.len()], sent);

    let mut body = talk.body();
    let trigger = json!({"type": "compaction_trigger"});
    body["input"].as_array_mut().unwrap().push(trigger.clone());
    let session = [("x-session-id", talk.session.as_deref().unwrap())];
    let reply = bursar.post_with(talk.dialect.path(), &session, &body);
    assert_eq!(reply.json()["output"][0]["encrypted_content"], COMPACTED);
    assert_eq!(input(&mock.last()), [entries, vec![trigger]].concat());
}

#[test]
fn the_agents_earlier_compaction_is_covered_and_a_setting_follows_ours() {
    let mock = openai(200);
    let bursar = Bursar::before(&mock, CEILING);
    let earlier = json!({"type": "compaction", "encrypted_content": "the-agents-own"});
    let setting = json!({"type": "configuration_update", "reasoning": {"effort": "high"}});
    let mut talk = task();
    for step in 0..18 {
        talk.read(&format!("f{step}.rs"), &source(&format!("f{step}"), 150))
            .think(&step.to_string());
        let mut body = talk.body();
        body["input"].as_array_mut().unwrap().splice(1..1, [earlier.clone(), setting.clone()]);
        assert_eq!(bursar.post(talk.dialect.path(), &body).status, 200);
        bursar.tick();
    }
    assert!(input(&compactions(&mock)[0]).contains(&earlier));
    let sent = input(&mock.last_turn());
    let ours = sent.iter().position(|entry| entry["type"] == "compaction").unwrap();
    assert_eq!((&sent[ours]["encrypted_content"], &sent[ours + 1]), (&json!(COMPACTED), &setting));
}

#[test]
fn one_that_is_refused_is_not_asked_for_again_and_changes_nothing() {
    let mock = openai(400);
    let bursar = Bursar::before(&mock, CEILING);
    let mut talk = task();
    assert_eq!(work(&mut talk, &bursar, &mock, 22), talk.own());
    assert_eq!(compactions(&mock).len(), 1);
    assert_has(&bursar.run(&["why"]), "the call for a summary brought none");
}

#[test]
fn another_makers_model_gets_the_turns_themselves() {
    let mock = openai(200);
    let bursar = Bursar::before(&mock, CEILING);
    let mut talk = task();
    assert_ne!(work(&mut talk, &bursar, &mock, 18), talk.own());
    bursar.configure("");
    talk.model = "deepseek-flash".into();
    assert_eq!(talk.chat("Done.", "Go on.").send(&bursar, &mock), talk.own());
}

#[test]
fn a_file_that_the_user_keeps_naming_outlasts_every_compaction() {
    let mock = openai(200);
    let bursar = Bursar::before(&mock, CEILING);
    let mut talk = task();
    talk.read("parser.rs", &source("parser", 50));
    for round in 0..8 {
        talk.chat("Done.", &format!("See parser.rs, part {round}."));
        let sent = work(&mut talk, &bursar, &mock, 5);
        assert_has(&format!("{sent:?}"), "parser_value_49");
    }
    assert!(compactions(&mock).len() > 1);
}

#[test]
fn compactions_that_read_no_cache_are_stopped() {
    let mock = openai_whose_compaction(200, false);
    let bursar = Bursar::before(&mock, CEILING);
    work(&mut task(), &bursar, &mock, 50);
    assert_eq!(compactions(&mock).len(), 2);
    assert_eq!(bursar.json(&["report"])["levers_off"][0]["lever"], "summaries");
}
