//! Hints from the index.

use expect_test::expect;

use super::check::Step::{self, *};
use super::check::{check, show};
use super::conversation::source;

const TOTAL: &str = "fn total(cart: &Cart) -> Money {}";
const FIRST: Step = Places(&["a.rs", "b.rs", "c.rs"]);
const SECOND: Step = Places(&["d.rs", "e.rs", "f.rs"]);
const THIRD: Step = Places(&["g.rs", "h.rs", "i.rs"]);

#[test]
fn code_is_attached_to_a_new_prompt() {
    check(
        &[Found("cart.rs", TOTAL), Send],
        expect![[r#"
            call 1
              prompt@0: note with [cart.rs]
              why (retrieval): attached 27 tokens from the index: cart.rs
        "#]],
    );
}

#[test]
fn code_that_is_in_view_is_not_attached() {
    check(
        &[Read("cart.rs", TOTAL), Send, Prompt("Go on."), Found("cart.rs", TOTAL), Send],
        expect![[r#"
            no change in 2 calls
        "#]],
    );
}

#[test]
fn a_chunk_beyond_the_allowance_is_only_pointed_to() {
    check(
        &[Found("big.rs", &source("big")), Found("cart.rs", TOTAL), Send],
        expect![[r#"
            call 1
              prompt@0: note with [big.rs, cart.rs]
              why (retrieval): attached 37 tokens from the index: big.rs, cart.rs
        "#]],
    );
}

#[test]
fn a_prompt_that_has_gone_up_gets_no_code_later() {
    check(
        &[Send, Found("cart.rs", TOTAL), Send],
        expect![[r#"
            no change in 2 calls
        "#]],
    );
}

#[test]
fn seven_hints_name_the_best_files_that_the_agent_has_not_been_to() {
    check(
        &[
            Read("/shop/b.rs", "fn b() {}"),
            Send,
            Prompt("Round the refunds."),
            FIRST,
            SECOND,
            THIRD,
            Send,
        ],
        expect![[r#"
            call 2
              prompt@2: note with [a.rs, c.rs, d.rs, e.rs, f.rs, g.rs, h.rs]
              why (retrieval): attached 56 tokens from the index: a.rs, c.rs, d.rs, e.rs, f.rs, g.rs, h.rs
        "#]],
    );
}

#[test]
fn a_later_prompt_gets_hints_only_if_the_work_has_moved_on() {
    check(
        &[
            Read("a.rs", "fn a() {}"),
            Prompt("Round the refunds."),
            Prompt("Round the taxes too."),
            FIRST,
            Send,
            Prompt("Now rename the coupons."),
            SECOND,
            Send,
        ],
        expect![[r#"
            call 2
              prompt@4: note with [d.rs, e.rs, f.rs]
              why (retrieval): attached 24 tokens from the index: d.rs, e.rs, f.rs
        "#]],
    );
}

#[test]
fn a_question_about_work_under_way_gets_only_what_is_sure() {
    check(
        &[Send, Prompt("Why is total rounded?"), Found("cart.rs", TOTAL), FIRST, Send],
        expect![[r#"
            call 2
              prompt@1: note with [cart.rs]
              why (retrieval): attached 23 tokens from the index: cart.rs
        "#]],
    );
}

#[test]
fn a_conversation_that_follows_no_hints_gets_no_more_until_it_does() {
    check(
        &[
            FIRST,
            Send,
            Prompt("Round the refunds."),
            SECOND,
            Send,
            Prompt("Rename the coupons."),
            THIRD,
            Send,
            Prompt("Rename the gifts."),
            FIRST,
            Send,
            Read("h.rs", "fn h() {}"),
            Send,
            Prompt("Rename the vouchers."),
            FIRST,
            Send,
        ],
        expect![[r#"
            call 1
              prompt@0: note with [a.rs, b.rs, c.rs]
              why (retrieval): attached 28 tokens from the index: a.rs, b.rs, c.rs
            call 2
              prompt@1: note with [d.rs, e.rs, f.rs]
              why (retrieval): attached 24 tokens from the index: d.rs, e.rs, f.rs
            call 3
              prompt@2: note with [g.rs, h.rs, i.rs]
              why (retrieval): attached 24 tokens from the index: g.rs, h.rs, i.rs
            call 6
              prompt@5: note with [a.rs, b.rs, c.rs]
              why (retrieval): attached 24 tokens from the index: a.rs, b.rs, c.rs
        "#]],
    );
}

fn unfollowed(conversations: usize) -> impl Iterator<Item = Step<'static>> {
    (0..conversations).flat_map(|_| [NewConversation, Places(&["a.rs"]), Send])
}

#[test]
fn the_stop_loss_ends_hints_that_are_not_followed_and_tries_them_again_later() {
    let steps = unfollowed(14).chain([Sleep(7 * 60)]).chain(unfollowed(6));
    let shown = show(&Vec::from_iter(steps));
    let notes_before_stops =
        shown.split("turn off retrieval").map(|part| part.matches("note with").count());
    assert_eq!(Vec::from_iter(notes_before_stops), [12, 4, 0], "{shown}");
}

#[test]
fn a_hint_that_is_followed_starts_the_count_again() {
    let followed = [Read("a.rs", "fn a() {}"), Send];
    let steps = unfollowed(11).chain(followed).chain(unfollowed(11));
    let shown = show(&Vec::from_iter(steps));
    assert_eq!(shown.matches("note with").count(), 22);
    assert!(!shown.contains("turn off"), "{shown}");
}
