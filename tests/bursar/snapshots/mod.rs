//! The bytes that go upstream and the rows that are booked, for each dialect, mode and lever.
//!
//! A snapshot may change only when Bursar's behaviour is meant to. `INSTA_UPDATE=always` rewrites them.

// The scenes need `/proc`; see `Scene::new`.
#![cfg(target_os = "linux")]

mod record;
mod scene;

use std::os::unix::fs::PermissionsExt;

use crate::compaction::{NO_PAUSE_LEVERS, step};
use crate::support::*;
use scene::Scene;

const SMALL_CEILING: &str = "[compaction]\nceiling_tokens = 12000\nclearing = false";

fn name_of(dialect: Dialect) -> String {
    format!("{dialect:?}").to_lowercase()
}

/// A long log, a repeated read, and a second run of the command whose log was cut.
fn first_sight_edits(scene: &Scene, talk: &mut Talk) {
    scene.send(talk);
    scene.send(talk.shell("make", &log("build", 120)));
    scene.send(talk.shell("make", &log("build", 120)));
    scene.send(talk.read("a.rs", &source("a", 60)));
    scene.send(talk.read("a.rs", &source("a", 60)));
}

fn read_files(scene: &Scene, talk: &mut Talk, count: usize) {
    for _ in 0..count {
        let name = format!("f{}", talk.messages.len());
        let text = format!("fn {name}() {{\n{}}}\n", source(&name, 150));
        scene.send(talk.read(&format!("{name}.rs"), &text));
    }
}

fn think_and_read_files(scene: &Scene, talk: &mut Talk, count: usize) {
    for _ in 0..count {
        step(talk, &scene.bursar, &scene.provider);
        scene.bursar.tick();
    }
}

#[test]
fn each_mode_makes_its_own_edits() {
    for dialect in Dialect::ALL {
        for mode in ["observe", "lossless", "full"] {
            let scene = Scene::new(&format!("mode = \"{mode}\"\n{NO_PAUSE_LEVERS}"));
            first_sight_edits(&scene, &mut scene.talk(dialect));
            scene.check(&format!("{mode}_mode_{}", name_of(dialect)));
        }
    }
}

#[test]
fn edits_are_replayed_after_a_restart_in_another_mode() {
    for dialect in Dialect::ALL {
        let mut scene = Scene::new(NO_PAUSE_LEVERS);
        let mut talk = scene.talk(dialect);
        scene.send(talk.shell("make", &log("build", 120)));
        scene.restart("mode = \"observe\"");
        scene.send(talk.shell("make test", &log("test", 120)));
        scene.check(&format!("restart_{}", name_of(dialect)));
    }
}

#[test]
fn old_output_is_cleared_once_the_cache_is_cold() {
    for dialect in Dialect::ALL {
        let scene = Scene::new(NO_PAUSE_LEVERS);
        let mut talk = scene.talk(dialect);
        scene.send(&talk);
        read_files(&scene, &mut talk, 9);
        scene.sleep(2 * 24 * 3600);
        scene.send(talk.chat("Done.", "Go on."));
        scene.send(talk.read("f1.rs", "File unchanged since the last read."));
        scene.check(&format!("clearing_{}", name_of(dialect)));
    }
}

#[test]
fn the_provider_clears_for_a_binding_model() {
    let scene = Scene::new(NO_PAUSE_LEVERS);
    let mut talk = scene.caching_talk(OPUS);
    scene.send(talk.read("AGENTS.md", "Never push to main."));
    think_and_read_files(&scene, &mut talk, 9);
    scene.sleep(600);
    scene.send(talk.chat("Done.", "Go on."));
    think_and_read_files(&scene, &mut talk, 1);
    scene.check("clearing_by_the_provider");
}

#[test]
fn a_refused_change_is_retried_without_its_lever() {
    let scene = Scene::new(NO_PAUSE_LEVERS);
    scene.provider.state.lock().refuses = Some("cache_control");
    let mut talk = scene.talk(Dialect::Anthropic);
    scene.send(talk.shell("make", &log("build", 120)));
    scene.send(talk.chat("Done.", "Go on."));
    scene.check("retry");
}

#[test]
fn a_model_summarises_the_old_turns() {
    for dialect in Dialect::ALL {
        let scene = Scene::new(&format!("{NO_PAUSE_LEVERS}{SMALL_CEILING}"));
        let mut talk = scene.talk(dialect);
        scene.send(talk.read("AGENTS.md", "Never push to main."));
        read_files(&scene, &mut talk, 7);
        scene.check(&format!("summaries_{}", name_of(dialect)));
    }
}

#[test]
fn the_provider_signs_a_summary_for_a_binding_model() {
    let scene = Scene::new(&format!("{NO_PAUSE_LEVERS}{SMALL_CEILING}"));
    let mut talk = scene.caching_talk(OPUS);
    scene.send(&talk);
    think_and_read_files(&scene, &mut talk, 7);
    scene.check("summaries_signed");
}

#[test]
fn a_login_gets_a_digest() {
    let scene = Scene::new(&format!("{NO_PAUSE_LEVERS}{SMALL_CEILING}"));
    let mut talk = scene.caching_talk(SONNET);
    talk.headers.push(("authorization", "Bearer sk-ant-oat01-made-up"));
    scene.send(&talk);
    think_and_read_files(&scene, &mut talk, 6);
    scene.send(talk.chat("Done.", "Go on."));
    scene.check("summaries_digest");
}

#[test]
fn markers_pass_through_a_router() {
    let scene = Scene::new(NO_PAUSE_LEVERS);
    let mut talk = Talk { model: SONNET.into(), ..scene.talk(Dialect::Chat) };
    scene.send(&talk);
    scene.send(talk.read("a.rs", &source("a", 60)));
    scene.check("markers_router");
}

#[test]
fn a_user_who_pauses_gets_the_long_lifetime() {
    let scene = Scene::new("compaction.clearing = false\ncache.renewals = false");
    let mut talk = scene.caching_talk(OPUS);
    scene.send(talk.read("a.rs", &source("a", 3000)));
    // The bill must first be large enough to risk the higher price on.
    for pause in [930; 16] {
        scene.sleep(pause);
        scene.send(talk.chat("Done.", "Go on."));
    }
    scene.check("lifetimes");
}

#[test]
fn the_cache_is_renewed_in_a_pause() {
    for (dialect, lifetime) in [(Dialect::Anthropic, 300), (Dialect::Responses, 1800)] {
        let scene = Scene::new("[cache]\nlifetimes = false");
        let mut talk = scene.talk(dialect);
        if dialect == Dialect::Anthropic {
            talk = scene.caching_talk(OPUS);
        }
        scene.send(talk.read("a.rs", &source("a", 3000)));
        scene.sleep(lifetime - 29);
        scene.sleep(100);
        scene.send(talk.chat("Done.", "Go on."));
        scene.check(&format!("renewals_{}", name_of(dialect)));
    }
}

#[test]
fn code_from_the_index_is_attached_to_a_prompt() {
    const INDEXER: &str = r#"#!/bin/bash
hit='{"path":"src/cart.rs","start_line":3,"end_line":5,"score":1,"symbol":"total","confident":true,"text":"fn total(cart: &Cart) -> Money {}"}'
while read -r question; do
    [[ $question =~ \"id\":([0-9]+) ]] && echo "{\"id\":${BASH_REMATCH[1]},\"hits\":[$hit]}"
done"#;
    for dialect in Dialect::ALL {
        let settings = format!("{NO_PAUSE_LEVERS}[retrieval]\ndeadline_ms = 30000");
        let mut scene = Scene::new(&settings);
        let indexer = scene.bursar.write("bin/bursar-index", INDEXER);
        std::fs::set_permissions(&indexer, PermissionsExt::from_mode(0o755)).unwrap();
        scene.bursar.write("shop/.git/HEAD", "");
        let manifest = json!({"root": scene.bursar.home().join("shop")});
        scene.bursar.write("index/shop/manifest.json", &manifest.to_string());
        scene.bursar.environment.push(("PATH", indexer.parent().unwrap().display().to_string()));
        scene.restart(&settings);

        let mut talk = scene.talk(dialect);
        scene.send(&talk);
        scene.send(talk.read("a.rs", "short"));
        scene.check(&format!("retrieval_{}", name_of(dialect)));
    }
}

#[test]
fn secrets_are_replaced() {
    for dialect in Dialect::ALL {
        let scene = Scene::new(&format!("secrets = \"replace\"\n{NO_PAUSE_LEVERS}"));
        let mut talk = scene.talk(dialect);
        scene.send(talk.shell("env", &format!("TOKEN=ghp_{}", "aB3".repeat(12))));
        scene.send(talk.chat("Done.", "Go on."));
        scene.check(&format!("secrets_{}", name_of(dialect)));
    }
}

#[test]
fn a_budget_lowers_the_output_limit_and_then_refuses() {
    for dialect in Dialect::ALL {
        let scene = Scene::new(NO_PAUSE_LEVERS);
        let mut talk = scene.talk(dialect);
        scene.bursar.run(&["budget", "set", "shop", "0.06", "--per", "total"]);
        scene.send(&talk);
        scene.bursar.run(&["budget", "set", "shop", "0.001", "--per", "total"]);
        let refusal = talk.chat("Done.", "Go on.").try_send(&scene.bursar);
        scene.note_answer(&refusal);
        scene.check(&format!("budget_{}", name_of(dialect)));
    }
}

#[test]
fn requests_that_are_not_planned_still_go_up_and_are_booked() {
    let scene = Scene::new(NO_PAUSE_LEVERS);
    let mut talk = scene.talk(Dialect::Anthropic);
    talk.shell("make", &log("build", 120));
    let mut streamed = hello("gpt-5.5");
    streamed["stream"] = true.into();
    let unread = r#"{"model":"gpt-5.5","messages":["#;
    let session = ("x-session-id", "one");
    let signature = ("authorization", "AWS4-HMAC-SHA256 made-up");
    let requests = [
        ("POST /anthropic/v1/messages/count_tokens", vec![session], talk.body().to_string()),
        ("POST /anthropic/v1/messages", vec![session, signature], talk.body().to_string()),
        ("POST /openai/v1/chat/completions", vec![session], streamed.to_string()),
        ("POST /openai/v1/chat/completions", vec![session], unread.to_owned()),
        ("GET /openai/v1/models?limit=1", vec![session], String::new()),
    ];
    for (line, headers, body) in requests {
        scene.note_answer(&scene.bursar.request(line, &headers, body.as_bytes()));
        scene.bursar.tick();
    }
    scene.check("unplanned");
}
