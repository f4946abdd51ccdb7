//! Asks for a summary before the context limit forces one, if it should pay.

use super::adoption::Adoption;
use super::job::{author, expected_bill, new_job, takes_compaction};
use super::split::Split;
use crate::planner::cache::miss;
use crate::planner::cache::offer::{CARRY_TO_PRICE, Offer};
use crate::planner::draft::Draft;
use crate::planner::edit::Edit;
use crate::planner::queries::THINKING_TURNS;
use crate::planner::summary_job::{Author, EXPECTED_SUMMARY_TOKENS};
use crate::planner::view::size;
use crate::pricing::Tokens;

/// A summary sends the agent back more often than clearing does. So but for OpenAI's, which reads
/// the cache, it is only for a prompt that stays larger than this.
const SUMMARIES_PAY_ABOVE: u64 = 400_000;
/// The turn that is written meanwhile makes up the number.
const KEPT_TURNS: u32 = THINKING_TURNS - 1;

pub fn ask_if_it_pays(draft: &mut Draft) {
    if !is_an_occasion(draft) {
        return;
    }
    let Some(split) = Split::keeping_turns(draft, KEPT_TURNS) else { return };
    let Some(author) = author(draft, &split, true).filter(|_| split.frees_enough(draft)) else {
        return;
    };
    let offer = price(draft, &split, author);
    // OpenAI's has no clearing before it to take the cheaper gains, so it waits less.
    let prices = if author == Author::OpenAi { 1.0 } else { CARRY_TO_PRICE };
    let pays = offer.should_pay(draft) && offer.has_carried_for(prices);
    if pays && offer.rewrite <= draft.memory.stake_for_batch() {
        let mut job = new_job(draft, &split, author);
        job.early_reason = Some(offer.arithmetic(draft));
        draft.summary_job = Some(job);
    }
}

fn is_an_occasion(draft: &Draft) -> bool {
    let is_wanted = draft.policy.compaction.early_summaries && draft.rules.priced;
    let can_go_back = draft.rules.is_coding_agent && draft.way_back.is_some();
    // The cache must be as we know it, and a batch gets its chance first.
    let is_steady = miss::foreseen(draft).is_none() && !draft.compacts();
    let is_huge = draft.provider_tokens(size(draft.blocks())) > SUMMARIES_PAY_ABOVE;
    // Whoever keeps Claude's thinking from clearing would not have it summarised either.
    let may_lose_thinking =
        draft.policy.compaction.clear_thinking || !draft.transcript.has_thinking();
    let may_pay = takes_compaction(draft) || (is_huge && may_lose_thinking);
    is_wanted && can_go_back && is_steady && may_pay && draft.transcript.is_mid_task()
}

fn price(draft: &Draft, split: &Split, author: Author) -> Offer {
    let edit = Edit {
        place: draft.items()[split.key_item].anchor,
        change: author.change(String::new(), String::new(), Vec::new()),
        tokens: (EXPECTED_SUMMARY_TOKENS as f64 / draft.ratio()) as u64,
        origin: None,
    };
    let adoption = Adoption::new(draft, split.key_item, edit);
    let mut offer = Offer::for_next_request(draft, &adoption.view, KEPT_TURNS);
    offer.rewrite += draft.rules.cost(expected_bill(draft, split, author));
    offer
        .put_back(draft, Tokens { cache_write_long: adoption.words_to_carry, ..Tokens::default() });
    offer
}
