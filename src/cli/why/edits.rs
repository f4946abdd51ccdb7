//! `bursar why --call`: what the agent sent, and what the model got.

use crate::cli::output::{self, line, paragraph};
use crate::insight::{Passage, ShownEdit};
use crate::text::{counted, grouped};

/// Of a long passage that was left alone, so many lines are shown at each end.
const CONTEXT_LINES: usize = 3;

pub fn print(edits: &[ShownEdit]) {
    let (opened, others): (Vec<_>, Vec<_>) =
        edits.iter().partition(|edit| edit.comparison.is_some());
    for edit in &opened {
        paragraph(&headline(edit));
        print_comparison(edit);
    }
    if !others.is_empty() {
        paragraph("It also went up with these edits. To open one, add --edit and its number.");
    }
    for edit in others {
        line(&format!("  {}", headline(edit)));
    }
}

fn headline(edit: &ShownEdit) -> String {
    let mut text = format!("Edit {}", edit.number);
    match edit.first_call {
        None => text += ", stored by an earlier release, perhaps after this call",
        Some(call) if !edit.is_new => text += &format!(", from call {call}"),
        Some(_) => {}
    }
    text += &format!(": {}", edit.description);
    if let Some((before, after)) = edit.tokens_before.zip(edit.tokens_after) {
        text += &format!(", about {} to {} tokens", grouped(before), grouped(after));
    }
    if let Some((here, in_all)) = edit.saved_usd.zip(edit.saved_in_all_usd) {
        text += &format!("; saved about {here} on this call, and {in_all} on all");
    }
    if edit.is_superseded {
        text += "; removed since";
    }
    text
}

fn print_comparison(edit: &ShownEdit) {
    let Some(comparison) = &edit.comparison else { return };
    for remark in &comparison.remarks {
        line(&format!("  {remark}"));
    }
    if !comparison.passages.is_empty() {
        line("  (- only the agent sent it, + only the model got it)");
    }
    for passage in &comparison.passages {
        match passage {
            Passage::Same { same } => print_ends(&Vec::from_iter(same.lines())),
            Passage::Changed { sent, got } => {
                print_lines('-', sent.lines());
                print_lines('+', got.lines());
            }
        }
    }
}

fn print_ends(lines: &[&str]) {
    let hidden = lines.len().saturating_sub(2 * CONTEXT_LINES);
    if hidden <= 1 {
        return print_lines(' ', lines.iter().copied());
    }
    print_lines(' ', lines[..CONTEXT_LINES].iter().copied());
    line(&format!("  … {} on both sides", counted(hidden as u64, "more line")));
    print_lines(' ', lines[CONTEXT_LINES + hidden..].iter().copied());
}

fn print_lines<'a>(sign: char, lines: impl Iterator<Item = &'a str>) {
    for text in lines {
        line(&format!("  {sign} {}", output::without_tabs(text)));
    }
}
