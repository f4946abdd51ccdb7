//! Old thinking and old edits, which go only from a prompt of over 150,000 tokens.

use crate::compaction::{NO_PAUSE_LEVERS, step};
use crate::support::*;

/// A turn that thinks about 4,000 tokens and writes a file of as many.
fn write_step(talk: &mut Talk, bursar: &Bursar, provider: &Provider) -> Vec<Piece> {
    let name = format!("f{}", talk.messages.len());
    let arguments = json!({"file_path": format!("{name}.rs"), "content": format!("fn {name}() {{\n{}", source(&name, 400))});
    talk.tools(&[("Write", arguments, "Written.")]).think(&provider.state.lock().signature.clone());
    let turn = talk.messages.len() - 2;
    talk.messages[turn]["content"][0]["thinking"] = log(&name, 250).into();
    talk.send(bursar, &provider.mock)
}

/// A conversation whose cache has expired, with the user's next prompt yet to be sent.
fn after_a_break(steps: usize, bursar: &Bursar, provider: &Provider) -> Talk {
    let mut talk = Talk::caching(OPUS);
    talk.send(bursar, &provider.mock);
    (0..steps).for_each(|_| _ = write_step(&mut talk, bursar, provider));
    provider.sleep(bursar, 600);
    talk.chat("Done.", "Go on.");
    talk
}

fn thoughts(pieces: &[Piece]) -> Vec<&Piece> {
    pieces.iter().filter(|piece| matches!(piece, Piece::Thought(_))).collect()
}

fn prompt_size(provider: &Provider) -> u64 {
    provider.last_bill("cache_read_input_tokens")
        + provider.last_bill("cache_creation_input_tokens")
}

#[test]
fn old_thinking_stays_out_through_a_restart_and_a_change_of_settings() {
    let provider = Provider::new();
    let mut bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = after_a_break(20, &bursar, &provider);
    assert!(prompt_size(&provider) > 150_000);
    let sent = talk.send(&bursar, &provider.mock);
    assert_eq!(thoughts(&sent), thoughts(&talk.own())[11..]);
    assert_has(&bursar.run(&["why"]), "cleared 15 old edits, 11 thinking blocks");

    bursar.configure("mode = 'observe'");
    bursar.restart();
    let cached = prompt_size(&provider);
    assert_eq!(write_step(&mut talk, &bursar, &provider)[..sent.len()], sent);
    assert_eq!(provider.last_bill("cache_read_input_tokens"), cached);
    assert!(bursar.total()["saved_by_lever_usd"]["clearing"].as_f64() > Some(0.15));
}

#[test]
fn a_rewind_gets_its_last_thinking_back_and_leaves_no_gap_in_the_branch_that_it_left() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let talk = after_a_break(20, &bursar, &provider);
    let sent = talk.send(&bursar, &provider.mock);

    let mut rewound = talk.clone();
    rewound.messages.truncate(1 + 2 * 5);
    assert_eq!(rewound.send(&bursar, &provider.mock), rewound.own());
    // The note with the way back is gone, so nothing may stay cleared.
    assert_eq!(provider.state.lock().cleared, 0);
    assert_eq!(thoughts(&talk.send(&bursar, &provider.mock)), thoughts(&sent));
}

#[test]
fn a_message_that_is_only_thinking_ends_the_run_that_may_go() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = Talk::caching(OPUS);
    talk.send(&bursar, &provider.mock);
    for step in 0..20 {
        write_step(&mut talk, &bursar, &provider);
        if step == 7 {
            talk.chat("", "You were cut off.").think(&provider.state.lock().signature.clone());
            let turn = talk.messages.len() - 2;
            talk.messages[turn]["content"].as_array_mut().unwrap().pop();
            talk.send(&bursar, &provider.mock);
        }
    }
    provider.sleep(&bursar, 600);
    let sent = talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
    assert_eq!(thoughts(&sent), thoughts(&talk.own())[8..]);
    assert!(bursar.column("status").iter().all(|status| status == 200));
}

#[test]
fn the_provider_clears_old_edits_and_the_model_can_get_one_back() {
    let provider = Provider::new();
    let settings = format!("{NO_PAUSE_LEVERS}[compaction]\nclear_thinking = false");
    let bursar = Bursar::before(&provider.mock, &settings);
    let mut talk = after_a_break(20, &bursar, &provider);
    let before = prompt_size(&provider);
    let sent = talk.send(&bursar, &provider.mock);
    assert_eq!(sent[..sent.len() - 1], talk.own());
    assert_has(&format!("{:?}", sent.last()), r"\nf3.rs\n  fn f3() {\n");
    let edit = provider.mock.last().json()["context_management"]["edits"][0].take();
    assert_eq!(edit["clear_tool_inputs"], json!(["Write"]));
    assert_eq!(provider.state.lock().cleared, 15);
    assert!(prompt_size(&provider) < before - 15 * 4000);

    let mut recall = |path: &str| {
        let signature = provider.state.lock().signature.clone();
        talk.read(path, "No such file.").think(&signature).newest_result(&bursar, &provider.mock)
    };
    let list = recall("bursar-output/removed");
    let line = list.lines().find(|line| line.contains("Write arguments\tf3.rs")).unwrap();
    assert_has(&recall(recall_path(line)), &source("f3", 400));
    assert_has(&bursar.run(&["expand", &line[line.len() - 12..]]), &source("f3", 400));
    assert_eq!(provider.state.lock().cleared, 15);
    assert_usd(&bursar.total()["saved_by_lever_usd"]["trimming"], 0.0);
    assert_has(&bursar.run(&["why"]), "recalled the arguments of Write f3.rs");
}

#[test]
fn no_warm_cache_is_risked_once_clearing_has_failed_in_another_project() {
    for (breaks, is_cleared) in [(None, true), (Some("clearing"), false)] {
        let provider = Provider::new();
        provider.state.lock().breaks = breaks;
        let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
        let mut first = after_a_break(20, &bursar, &provider);
        first.send(&bursar, &provider.mock);
        (0..3).for_each(|_| _ = write_step(&mut first, &bursar, &provider));

        let mut talk = Talk { prefix: "/p/docs".into(), ..Talk::caching(OPUS) };
        talk.messages[0]["content"][0]["text"] = "Write the docs.".into();
        talk.send(&bursar, &provider.mock);
        let was_ever_cleared = (0..85).any(|_| {
            step(&mut talk, &bursar, &provider);
            provider.state.lock().cleared > 0
        });
        assert_eq!(was_ever_cleared, is_cleared);
    }
}
