//! Puts the kept lines together, with a marker for all that is left out.

use std::ops::Range;

use super::lines::{Line, runs};
use super::select::Selection;
use crate::planner::edit::Recipe;

/// The first marker tells the way back.
pub fn assemble(output: &str, lines: &[Line], selection: &Selection, way_back: &str) -> Recipe {
    let keep = &selection.keep;
    let left_out = keep.iter().filter(|kept| !**kept).count();
    let had_escapes = lines.iter().any(Line::had_escapes);
    let mut is_first = true;
    let mut recipe = Recipe::default();
    for run in runs(keep, |one, next| one == next) {
        if keep[run.start] {
            for piece in lines[run].iter().flat_map(|line| line.pieces(output)) {
                recipe.copy(piece);
            }
            continue;
        }
        let mut text = describe_gap(lines, run.clone(), selection.only_routine_goes);
        if is_first {
            if left_out > run.len() {
                text += &format!("; {left_out} of {} in all", lines.len());
            }
            if had_escapes {
                text += "; colour codes removed";
            }
            text += &format!(". {way_back}");
            is_first = false;
        }
        recipe.write(marker(&lines[..run.start], &text));
    }
    if is_first && had_escapes {
        recipe.write(marker(lines, &format!("colour codes removed. {way_back}")));
    }
    recipe
}

/// A marker is a line of its own.
fn marker(before: &[Line], text: &str) -> String {
    let is_in_line = before.last().is_some_and(|line| !line.text.ends_with('\n'));
    let line_feed = if is_in_line { "\n" } else { "" };
    format!("{line_feed}[bursar: {text}]\n")
}

fn describe_gap(lines: &[Line], gap: Range<usize>, is_routine: bool) -> String {
    let count = gap.len();
    let repeats = |above: &Line| lines[gap.clone()].iter().all(|line| line.text == above.text);
    if lines[..gap.start].last().is_some_and(repeats) {
        return format!("the line above repeats {count} more times");
    }
    let similar = if is_routine { "similar " } else { "" };
    let first = lines[gap.start].number;
    let last = lines[gap.end - 1].number;
    format!("{count} {similar}lines left out ({first}-{last})")
}
