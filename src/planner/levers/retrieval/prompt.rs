//! What a new prompt asks of the index, and whether it is of a kind that sends an agent searching.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::planner::edit::Edits;
use crate::transcript::{Item, Kind, Transcript};

const MAX_TEXT_BYTES: usize = 2000;
/// What the user wants is said this early. The rest is often pasted.
const OPENING_BYTES: usize = 200;
/// A prompt is a chore of version control unless it has so many words of a topic for each of these.
const TOPIC_WORDS_PER_CHORE: usize = 6;
const CHORES: &str = "commit commits committed push pushed rebase merge pr prs branch ship review reviews reviewed ci";
/// These let the agent go on with what it has proposed.
const ASSENT: &str = "yes yeah yep ok okay sure go do continue proceed fix implement both all";
const THANKS: &str = "thanks thank thx";
/// These name no topic.
const CHATTER: &str = "a about after again ahead also an and any are as at be before between but by can change \
    changes check code could current d does done each for from get has have hello here hey hi how i if in into is issue it \
    its just let like ll look m make me my need new next no not now of on or our please re s should so some state step \
    still t take task than that the their them then there these this to up us using ve via want was we what when \
    where which while who why will with would you your";

/// Links are left out of both texts, since their words say nothing of the code.
#[derive(Default, Serialize)]
pub struct Question {
    pub prompt: String,
    /// The end of what the model said before it.
    pub answer: String,
}

/// What a prompt's words say of it.
pub(super) struct Wording {
    topic_words: usize,
    chore_words: usize,
    lets_go_on: bool,
    /// It asks for an explanation, and not for work.
    pub only_asks: bool,
}

/// `None` unless the user has just written, those words have never gone up, and they may need a search.
pub fn question(transcript: &Transcript, edits: &Edits) -> Option<Question> {
    let may_attach = !transcript.remote_history && !transcript.agent_compacts;
    if !may_attach || transcript.is_mid_task() {
        return None;
    }
    let last = transcript.newest().iter().rfind(|item| item.kind != Kind::System)?;
    if edits.has_gone_up(last.place) {
        return None;
    }
    let prompt = newest_prompt(transcript)?;
    let answer = last_answer(transcript);
    let wording = Wording::of(&prompt);
    let prompt = if wording.topic_words > 0 { prompt } else { String::new() };
    wording.may_need_search(!answer.is_empty()).then_some(Question { prompt, answer })
}

/// Agents put their own notices in tags, or before the user's words.
fn is_users_own(item: &&Item) -> bool {
    item.kind == Kind::Prompt && item.text().trim_start().starts_with(|first| first != '<')
}

pub(super) fn newest_prompt(transcript: &Transcript) -> Option<String> {
    let text = without_links(&transcript.newest().iter().rfind(is_users_own)?.text());
    Some(text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned())
}

pub(super) fn is_first_prompt(transcript: &Transcript) -> bool {
    transcript.items.iter().filter(is_users_own).all(|item| item.turn == transcript.turns())
}

fn last_answer(transcript: &Transcript) -> String {
    let last_turn = transcript.items.iter().filter(|item| item.turn == transcript.turns());
    let said = Vec::from_iter(last_turn.filter(|item| item.kind == Kind::Answer).map(Item::text));
    let text = without_links(&said.join("\n"));
    text[text.ceil_char_boundary(text.len().saturating_sub(MAX_TEXT_BYTES))..].to_owned()
}

fn without_links(text: &str) -> String {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"https?://\S+").expect("valid pattern"));
    LINK.replace_all(text, " ").into_owned()
}

impl Wording {
    pub fn of(prompt: &str) -> Self {
        let prompt = prompt.trim().to_lowercase();
        let words = prompt.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words =
            HashSet::<&str>::from_iter(words.filter(|word| word.contains(char::is_alphabetic)));
        let among = |list: &str| list.split(' ').filter(|listed| words.contains(listed)).count();
        let chooses_by_number = words.is_empty() && prompt.contains(|c: char| c.is_ascii_digit());
        let is_request = ["can you", "can we", "could you", "could we"]
            .iter()
            .any(|start| prompt.starts_with(start));
        let is_question = prompt.ends_with('?') && !is_request;
        let opening = &prompt[..prompt.floor_char_boundary(OPENING_BYTES)];
        let wants_explanation = ["explain", "understand"].iter().any(|word| opening.contains(word));
        Self {
            topic_words: words.len()
                - [CHORES, ASSENT, THANKS, CHATTER].map(among).iter().sum::<usize>(),
            chore_words: among(CHORES),
            lets_go_on: (among(ASSENT) > 0 || chooses_by_number) && among(THANKS) == 0,
            only_asks: is_question || wants_explanation,
        }
    }

    fn may_need_search(&self, follows_answer: bool) -> bool {
        let is_chore = self.chore_words * TOPIC_WORDS_PER_CHORE > self.topic_words;
        let leans_on_answer = self.lets_go_on && follows_answer;
        !is_chore && (self.topic_words > 0 || leans_on_answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chores_thanks_and_chatter_need_no_search() {
        let silent = ["commit", "Task 2", "ok, commit and push it", "Thanks, that is all.", "hi"];
        for prompt in silent {
            assert!(!Wording::of(prompt).may_need_search(true), "{prompt}");
        }
        assert!(Wording::of("Refunds round the wrong way").may_need_search(false));
    }

    #[test]
    fn a_request_in_the_form_of_a_question_asks_for_work() {
        let prompts = ["Why is it slow?", "Can you explain the cache", "Can you fix the cache?"];
        assert_eq!(prompts.map(|prompt| Wording::of(prompt).only_asks), [true, true, false]);
    }

    #[test]
    fn assent_needs_a_search_only_after_an_answer() {
        for prompt in ["yes", "go ahead", "2", "fix both"] {
            assert!(Wording::of(prompt).may_need_search(true), "{prompt}");
            assert!(!Wording::of(prompt).may_need_search(false), "{prompt}");
        }
    }
}
