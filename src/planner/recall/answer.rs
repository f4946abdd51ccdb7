//! Finds the text that a recall asks for, and cuts it to the lines that are wanted.

use std::fmt::Write;
use std::ops::Range;

use super::filter::LineFilter;
use super::original::Original;
use super::way_back::path_of;
use crate::planner::edit::{Excerpt, Recipe, Source};
use crate::planner::policy::Policy;
use crate::planner::trim::inner_outputs;
use crate::planner::view::View;
use crate::secrets::{Secret, SecretsMode, WITHHELD, find_secrets, is_env_file};
use crate::transcript::{Intent, Item, Kind, REMOVED_LIST, Recall, Wanted};

const NONE: &str = "[bursar: there are none]\n";

pub struct Answer {
    pub excerpt: Excerpt,
    /// The excerpt as the model will see it.
    pub text: String,
    /// The index of the result that it is from.
    pub result: Option<usize>,
    /// The kinds of secret in what was asked for.
    pub secrets: Vec<&'static str>,
}

impl Answer {
    fn of_words(text: String) -> Self {
        let mut recipe = Recipe::default();
        recipe.write(&text);
        Self { excerpt: Excerpt { source: None, recipe }, text, result: None, secrets: Vec::new() }
    }
}

/// `items` are those before the recall's own result.
pub fn answer(recall: &Recall, items: &[Item], view: &View, policy: &Policy) -> Answer {
    if recall.wanted == Wanted::Unclear {
        let path = path_of(&recall.id);
        return Answer::of_words(format!(
            "[bursar: this is no real file, so it cannot be filtered or piped. Ask for exactly {path}, {path}/lines/FROM-TO or {path}/grep/PATTERN.]\n"
        ));
    }
    if recall.id == REMOVED_LIST {
        return Answer::of_words(list_removed(items, view, &recall.wanted));
    }
    let find_in = |index: usize| Some((index, find_original(&items[index], &recall.id)?));
    let candidates = (0..items.len()).rev().filter(|&index| has_original(&items[index]));
    // Of several with one text, the model can only mean one that it does not see.
    let (shown, hidden): (Vec<usize>, _) =
        candidates.partition(|&index| view.intact(index, &items[index]));
    let Some((result, (source, original))) = hidden.into_iter().chain(shown).find_map(find_in)
    else {
        return Answer::of_words(format!(
            "[bursar: no result in this conversation has the id {id} now; the agent may have shortened or dropped it. If Bursar saved it, `bursar expand {id}` prints it.]\n",
            id = recall.id
        ));
    };
    let guard = &policy.secrets;
    let secrets = match guard.mode {
        SecretsMode::Off => Vec::new(),
        _ => find_secrets(&original, is_env_file(items[result].subject()), &guard.known),
    };
    let mut excerpt = ExcerptBuilder {
        recipe: Recipe::default(),
        secrets: &secrets,
        replaces: guard.mode == SecretsMode::Replace,
        kinds_met: Vec::new(),
    };
    excerpt.add_wanted(&original, recall, policy.trim.huge_bytes);
    Answer {
        text: excerpt.recipe.render(&original),
        secrets: excerpt.kinds_met,
        excerpt: Excerpt { source: Some(source), recipe: excerpt.recipe },
        result: Some(result),
    }
}

fn has_original(item: &Item) -> bool {
    item.kind == Kind::Result || (item.kind == Kind::Call && item.intent() == Intent::Edit)
}

/// An id names an edit's arguments, a whole result, one of its texts, or an output inside one of those.
fn find_original(result: &Item, id: &str) -> Option<(Source, String)> {
    let source = |part, string| Source { place: result.place, part, string };
    let whole = result.original();
    if Original::id_of(&whole) == id {
        return Some((source(None, None), whole.into_owned()));
    }
    for (part, text) in result.texts.iter().map(|text| text.text()).enumerate() {
        if Original::id_of(&text) == id {
            return Some((source(Some(part), None), text.into_owned()));
        }
        let mut outputs = inner_outputs(&text).into_iter();
        if let Some(output) = outputs.find(|output| Original::id_of(&output.text) == id) {
            return Some((source(Some(part), Some(output.string)), output.text));
        }
    }
    None
}

fn list_removed(items: &[Item], view: &View, wanted: &Wanted) -> String {
    let mut list = String::new();
    let filter = LineFilter::new(wanted);
    let is_listed = |(index, item): &(usize, &Item)| {
        has_original(item) && !item.is_recall() && view.removed(*index, item)
    };
    let results = items.iter().enumerate().filter(is_listed);
    for (number, (_, item)) in (1..).zip(results) {
        let path = path_of(&Original::id_of(&item.original()));
        let line = format!("{}\t{}\t{}\t{path}", item.turn, item.source(), item.subject());
        if filter.passes(number, &line) {
            _ = writeln!(list, "{line}");
        }
    }
    let heading = "[bursar: the removed tool results, oldest first, by turn, tool, subject and path. Ask for a path as you did for this list.]";
    format!("{heading}\n{}", if list.is_empty() { NONE } else { &list })
}

struct ExcerptBuilder<'a> {
    recipe: Recipe,
    /// Those of the whole text, since a range may lie in the middle of a key.
    secrets: &'a [Secret],
    replaces: bool,
    kinds_met: Vec<&'static str>,
}

impl ExcerptBuilder<'_> {
    /// Stops after `max_bytes`, and says how to go on.
    fn add_wanted(&mut self, text: &str, recall: &Recall, max_bytes: usize) {
        let line_count = text.split_inclusive('\n').count();
        let is_search = matches!(recall.wanted, Wanted::Pattern(_));
        if let Some(heading) = heading(&recall.wanted, line_count) {
            self.recipe.write(heading);
        }
        let filter = LineFilter::new(&recall.wanted);
        let mut end = 0;
        let mut bytes = 0;
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            end += line.len();
            if !filter.passes(number, line.trim_end_matches(['\r', '\n'])) {
                continue;
            }
            if bytes > max_bytes {
                let path = path_of(&recall.id);
                let rest = if is_search { "More lines match in" } else { "The text goes on at" };
                self.recipe.write(format!(
                    "[bursar: that is all that one call returns. {rest} {path}/lines/{number}-{line_count}]\n"
                ));
                return;
            }
            if is_search {
                self.recipe.write(format!("{number}:"));
            }
            self.copy(end - line.len()..end);
            bytes += line.len();
        }
        if bytes == 0 {
            self.recipe.write(NONE);
        }
    }

    fn copy(&mut self, range: Range<usize>) {
        let first = self.secrets.partition_point(|secret| secret.range.end <= range.start);
        let mut done = range.start;
        for secret in
            self.secrets[first..].iter().take_while(|secret| secret.range.start < range.end)
        {
            if !self.kinds_met.contains(&secret.kind) {
                self.kinds_met.push(secret.kind);
            }
            if self.replaces {
                self.recipe.copy(done..secret.range.start);
                self.recipe.write(WITHHELD);
                done = secret.range.end;
            }
        }
        self.recipe.copy(done..range.end);
    }
}

/// The whole text comes back without one, exactly as it was.
fn heading(wanted: &Wanted, line_count: usize) -> Option<String> {
    match wanted {
        _ if *wanted == Wanted::ALL => None,
        Wanted::Lines { first, .. } if *first > line_count => {
            Some(format!("[bursar: lines from {first} on, of {line_count}]\n"))
        }
        Wanted::Lines { first, last } => {
            let last = line_count.min(*last);
            Some(format!("[bursar: lines {first}-{last} of {line_count}]\n"))
        }
        _ => Some(format!("[bursar: the lines that match, of {line_count}]\n")),
    }
}
