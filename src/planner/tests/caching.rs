//! Markers, lifetimes, renewals, and what a miss is put down to.

use expect_test::expect;

use super::check::Step::*;
use super::check::{GPT, OPUS, check};
use super::conversation::log;
use crate::transcript::Lifetime;

#[test]
fn an_agent_without_markers_gets_ours() {
    check(
        &[AgentMarkers(None), Send, Prompt("Go on."), Send],
        expect![[r#"
            call 1
              system@0: Short marker
              prompt@0: Short marker
              why (markers): added 2 of 4 cache markers, so that later calls read these 2185 tokens at 0.10 times the input price
            call 2
              system@0: Short marker
              prompt@1: Short marker
        "#]],
    );
}

#[test]
fn the_observe_mode_adds_no_marker() {
    check(
        &[Settings("mode = 'observe'"), AgentMarkers(None), Send, Prompt("Go on."), Send],
        expect![[r#"
            call 2
              cache miss: no_markers
        "#]],
    );
}

#[test]
fn an_entry_that_is_out_of_reach_gets_a_marker() {
    check(
        &[
            Send,
            Prompt("One."),
            Send,
            Edit("a"),
            Edit("b"),
            Edit("c"),
            Edit("d"),
            Edit("e"),
            Edit("f"),
            Edit("g"),
            Edit("h"),
            Edit("i"),
            Edit("j"),
            Send,
        ],
        expect![[r#"
            call 3
              prompt@1: Short marker
        "#]],
    );
}

#[test]
fn openai_gets_one_cache_key_and_a_breakpoint() {
    check(
        &[Model(GPT), AgentMarkers(None), Send, Prompt("Go on."), Send],
        expect![[r#"
            call 1
              system@0: Short marker
              cache key bursar-514ee654faf7
              why (markers): added 1 of 4 cache markers, so that later calls read these 1821 tokens at 0.05 times the input price
            call 2
              system@0: Short marker
              cache key bursar-514ee654faf7
        "#]],
    );
}

#[test]
fn a_warm_prompt_is_not_written_again_for_the_long_lifetime() {
    check(
        &[
            Read("a.txt", &log(3000)),
            Send,
            Prompt("One."),
            Send,
            Sleep(15),
            Prompt("Two."),
            Send,
            Prompt("Three."),
            Send,
        ],
        expect![[r#"
            call 3
              cache miss: expired
        "#]],
    );
}

#[test]
fn a_sub_agent_gets_no_long_lifetime() {
    check(
        &[
            SubAgent,
            Read("a.txt", &log(3000)),
            Send,
            Sleep(15),
            Prompt("Two."),
            Send,
            Prompt("Three."),
            Send,
        ],
        expect![[r#"
            call 2
              cache miss: expired
        "#]],
    );
}

#[test]
fn the_agents_own_hour_needs_no_help_in_a_short_pause() {
    check(
        &[
            AgentMarkers(Some(Lifetime::Long)),
            Read("a.txt", &log(3000)),
            Send,
            Pause(30),
            Prompt("Go on."),
            Send,
        ],
        expect![[r#"
            no change in 2 calls
        "#]],
    );
}

#[test]
fn a_renewal_carries_the_cache_through_a_pause() {
    check(
        &[Model(OPUS), Read("a.txt", &log(3000)), Send, Pause(7), Prompt("Go on."), Send],
        expect![[r#"
            after 270 s: renewed 30839 cached tokens for about $0.0062: up to 1 more should cost $0.0062 in all, against a 24% chance of saving $0.15
        "#]],
    );
}

#[test]
fn renewals_end_at_the_cap() {
    check(
        &[
            Model(OPUS),
            Settings("cache.renewal_cap_usd = 0.012"),
            Read("a.txt", &log(3000)),
            Send,
            Pause(60),
        ],
        expect![[r#"
            after 270 s: renewed 30839 cached tokens for about $0.0062: up to 1 more should cost $0.0062 in all, against a 24% chance of saving $0.15
        "#]],
    );
}

#[test]
fn a_login_is_not_renewed() {
    check(
        &[Model(OPUS), Login, Read("a.txt", &log(3000)), Send, Pause(7), Prompt("Go on."), Send],
        expect![[r#"
            call 2
              cache miss: expired
        "#]],
    );
}

#[test]
fn one_renewal_that_kept_nothing_turns_nothing_off() {
    check(
        &[Model(OPUS), Read("a.txt", &log(3000)), Send, Pause(7), Prompt("Go on."), SendAndMiss],
        expect![[r#"
            after 270 s: renewed 30839 cached tokens for about $0.0062: up to 1 more should cost $0.0062 in all, against a 24% chance of saving $0.15
            call 2
              cache miss: unknown
              renewals failed: 30839 tokens should have been read from the cache, and 0 were
        "#]],
    );
}

#[test]
fn an_eviction_turns_nothing_off() {
    check(
        &[Read("a.txt", &log(3000)), Send, Prompt("Go on."), SendAndMiss],
        expect![[r#"
            call 2
              cache miss: unknown
        "#]],
    );
}

#[test]
fn a_switch_of_model_explains_the_miss() {
    check(
        &[Send, Model(OPUS), Prompt("Go on."), Send],
        expect![[r#"
            call 2
              cache miss: model_changed
        "#]],
    );
}

#[test]
fn a_renewal_is_trusted_only_once_a_cache_has_clearly_outlived_its_lifetime() {
    let text = log(3000);
    let after_a_pause_of = |minutes: i64| {
        let mut steps =
            vec![Model(OPUS), Settings("cache.lifetimes = false"), Read("a", &text), Send];
        steps.extend([Pause(minutes), Prompt("Go on."), Send, Pause(12)]);
        steps
    };
    check(
        &after_a_pause_of(5),
        expect![[r#"
        after 270 s: renewed 30837 cached tokens for about $0.0062: up to 1 more should cost $0.0062 in all, against a 24% chance of saving $0.15
        after 270 s: renewed 30850 cached tokens for about $0.0062: up to 4 more should cost $0.0169 in all, against a 46% chance of saving $0.15
    "#]],
    );
    check(
        &after_a_pause_of(7),
        expect![[r#"
        after 270 s: renewed 30837 cached tokens for about $0.0062: up to 1 more should cost $0.0062 in all, against a 24% chance of saving $0.15
        after 270 s: renewed 30850 cached tokens for about $0.0062: up to 4 more should cost $0.0169 in all, against a 46% chance of saving $0.15
        after 540 s: renewed 30850 cached tokens for about $0.0062: up to 3 more should cost $0.0163 in all, against a 24% chance of saving $0.15
    "#]],
    );
}

#[test]
fn an_hours_cache_is_renewed_against_the_price_of_writing_it_for_an_hour() {
    let long = AgentMarkers(Some(Lifetime::Long));
    check(
        &[Model(OPUS), long, Read("a.txt", &log(3000)), Send, Pause(70), Prompt("Go on."), Send],
        expect![[r#"
            after 3570 s: renewed 30839 cached tokens for about $0.0062: up to 1 more should cost $0.0062 in all, against a 6% chance of saving $0.24
        "#]],
    );
}
