//! When old output is cleared, and what stays.

use expect_test::expect;

use super::check::Step::*;
use super::check::{OPUS, check};
use super::conversation::{log, source};
use crate::planner::Lever;

#[test]
fn a_warm_cache_is_left_alone() {
    check(
        &[ReadFiles(60), Prompt("Why does it fail?"), Send],
        expect![[r#"
            no change in 61 calls
        "#]],
    );
}

#[test]
fn a_cold_cache_is_the_time_to_clear() {
    check(
        &[ReadFiles(10), Sleep(10), Prompt("Go on."), Send],
        expect![[r#"
            call 11
              f1.rs@1, f2.rs@2, f3.rs@3, f4.rs@4, f5.rs@5: cleared
              f5.rs@5: Short marker
              why (clearing): cleared 5 old results (10990 tokens), as the cache is cold anyway: -$0.0412 now and $0.00 for look-backs, against $0.0035 on each of about 12 more calls
              cache miss: expired
        "#]],
    );
}

#[test]
fn a_warm_cache_is_rewritten_only_once_the_prompt_is_large() {
    check(
        &[ReadFiles(69)],
        expect![[r#"
            call 68
              thinking@1 to thinking@58: thinking cleared
              f1.rs@1 to f62.rs@62: cleared
              f58.rs@58: Short marker
              why (clearing): cleared 62 old results, 58 thinking blocks (136566 tokens), as carrying them has cost more than a rewrite: $0.0061 now and $0.41 for look-backs, against $0.0430 on each of about 76 more calls
              cache miss: bursar_compacted
            call 69
              f58.rs@58: Short marker
        "#]],
    );
}

#[test]
fn fewer_turns_stay_near_the_ceiling() {
    check(
        &[Settings("compaction = { ceiling_tokens = 15000, summaries = false }"), ReadFiles(7)],
        expect![[r#"
            call 6
              f1.rs@1, f2.rs@2, f3.rs@3: cleared
              f3.rs@3: Short marker
              why (clearing): cleared 3 old results (6594 tokens), as the context is near its limit: $0.0140 now and $0.0198 for look-backs, against $0.0021 on each of about 7 more calls
              cache miss: bursar_compacted
            call 7
              f3.rs@3: Short marker
        "#]],
    );
}

#[test]
fn instructions_answers_and_a_file_under_edit_stay() {
    check(
        &[
            Read("AGENTS.md", &log(300)),
            Tool("AskUserQuestion", &log(300)),
            ReadFiles(9),
            Edit("f1.rs"),
            Send,
            Sleep(10),
            Prompt("Go on."),
            Send,
        ],
        expect![[r#"
            call 11
              f2.rs@4, f3.rs@5, f4.rs@6, f5.rs@7: cleared
              f5.rs@7: Short marker
              why (clearing): cleared 4 old results (8792 tokens), as the cache is cold anyway: -$0.0330 now and $0.00 for look-backs, against $0.0028 on each of about 14 more calls
              cache miss: expired
        "#]],
    );
}

#[test]
fn logs_go_sooner_than_file_reads() {
    check(
        &[
            Settings("trim.enabled = false"),
            Read("a.rs", &source("a")),
            Run("make", &log(900)),
            ReadFiles(2),
            Sleep(10),
            Prompt("Go on."),
            Send,
        ],
        expect![[r#"
            call 3
              make@2: cleared
              make@2: Short marker
              why (clearing): cleared 1 old result (8080 tokens), as the cache is cold anyway: -$0.0303 now and $0.00 for look-backs, against $0.0025 on each of about 6 more calls
              cache miss: expired
        "#]],
    );
}

#[test]
fn a_copy_stays_while_a_recent_pointer_needs_it() {
    check(
        &[ReadFiles(9), Read("f1.rs", &source("f1")), Send, Sleep(10), Prompt("Go on."), Send],
        expect![[r#"
            call 10
              f1.rs@10: points to f1.rs@1
              why (repeats): pointed to the earlier copy of Read f1.rs, in place of 2222 tokens
            call 11
              f2.rs@2, f3.rs@3, f4.rs@4, f5.rs@5: cleared
              f5.rs@5: Short marker
              why (clearing): cleared 4 old results (8792 tokens), as the cache is cold anyway: -$0.0330 now and $0.00 for look-backs, against $0.0028 on each of about 12 more calls
              cache miss: expired
        "#]],
    );
}

#[test]
fn a_notice_that_points_to_a_cleared_read_gets_it_back() {
    check(
        &[
            Settings("cache.lifetimes = false"),
            ReadFiles(8),
            Sleep(10),
            Prompt("Go on."),
            Send,
            Read("f1.rs", "File unchanged since last read."),
            Send,
        ],
        expect![[r#"
            call 9
              f1.rs@1, f2.rs@2, f3.rs@3: cleared
              f3.rs@3: Short marker
              why (clearing): cleared 3 old results (6594 tokens), as the cache is cold anyway: -$0.0247 now and $0.00 for look-backs, against $0.0021 on each of about 10 more calls
              cache miss: expired
            call 10
              f1.rs@10: restored from f1.rs@1
              f3.rs@3: Short marker
              why (look_backs): the agent pointed to a cleared read, which was put back
        "#]],
    );
}

#[test]
fn a_rewind_returns_the_result_that_is_newest_again() {
    check(
        &[
            Settings("cache.lifetimes = false"),
            ReadFiles(8),
            Sleep(10),
            Prompt("Go on."),
            Send,
            Rewind(2 + 7 * 3),
            Send,
        ],
        expect![[r#"
            call 9
              f1.rs@1, f2.rs@2, f3.rs@3: cleared
              f3.rs@3: Short marker
              why (clearing): cleared 3 old results (6594 tokens), as the cache is cold anyway: -$0.0247 now and $0.00 for look-backs, against $0.0021 on each of about 10 more calls
              cache miss: expired
            call 10
              f1.rs@1: returned
              cache miss: bursar_compacted
        "#]],
    );
}

#[test]
fn the_provider_clears_for_a_binding_model_and_instructions_are_repeated() {
    check(
        &[
            Model(OPUS),
            Read("AGENTS.md", "Never push."),
            ReadFiles(9),
            Sleep(10),
            Prompt("Go on."),
            Send,
        ],
        expect![[r#"
            call 10
              AGENTS.md@1, f1.rs@2, f2.rs@3, f3.rs@4, f4.rs@5: cleared by the provider
              prompt@11: note with [AGENTS.md@1]
              f4.rs@5: Short marker
              why (clearing): cleared 5 old results (8848 tokens), as the cache is cold anyway: -$0.0442 now and $0.00 for look-backs, against $0.0019 on each of about 12 more calls
              cache miss: expired
        "#]],
    );
}

#[test]
fn an_agent_that_compacts_by_itself_is_left_to_it() {
    check(
        &[AgentCompacts, ReadFiles(10), Sleep(10), Prompt("Go on."), Send],
        expect![[r#"
            call 11
              cache miss: expired
        "#]],
    );
}

#[test]
fn a_lever_that_is_turned_off_clears_nothing() {
    check(
        &[TurnOff(Lever::Clearing), ReadFiles(10), Sleep(10), Prompt("Go on."), Send],
        expect![[r#"
            call 11
              cache miss: expired
        "#]],
    );
}

#[test]
fn a_file_that_the_user_names_stays() {
    check(
        &[ReadFiles(10), Sleep(10), Prompt("What is wrong in src/f2.rs?"), Send],
        expect![[r#"
        call 11
          f1.rs@1, f3.rs@3, f4.rs@4, f5.rs@5: cleared
          f5.rs@5: Short marker
          why (clearing): cleared 4 old results (8792 tokens), as the cache is cold anyway: -$0.0330 now and $0.00 for look-backs, against $0.0028 on each of about 12 more calls
          cache miss: expired
    "#]],
    );
}

#[test]
fn a_file_that_the_user_names_is_repeated_where_the_provider_clears() {
    check(
        &[Model(OPUS), ReadFiles(10), Sleep(10), Prompt("What is wrong in f2.rs?"), Send],
        expect![[r#"
            call 11
              f1.rs@1, f2.rs@2, f3.rs@3, f4.rs@4, f5.rs@5: cleared by the provider
              prompt@11: note with [f2.rs@2]
              f5.rs@5: Short marker
              why (clearing): cleared 5 old results (8848 tokens), as the cache is cold anyway: -$0.0442 now and $0.00 for look-backs, against $0.0019 on each of about 12 more calls
              cache miss: expired
        "#]],
    );
}
