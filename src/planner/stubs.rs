//! What stands in the place of cleared output, and tells the agent how to get it back.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Change;
use super::clear::PLACEHOLDER_TOKENS;
use super::edit::Recipe;
use super::plan::Draft;
use crate::pricing::estimate::rough_tokens;

/// A stub keeps declarations up to this share of the text.
const OUTLINE_PERCENT: usize = 15;

/// The lines that declare a function or a type, so that the agent still knows what stands where.
fn outline(text: &str) -> impl Iterator<Item = Range<usize>> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        let position = r"(?:[^\s:]+[:-]\d+[:-]| *\d+(?:\t|→|: ))?[ \t]*";
        let modifiers = r"(?:(?:export|default|pub(?:\([a-z]+\))?|async|static|public|private|protected|abstract|final) +)*";
        let keyword = "(?:fn|func|def|function|class|struct|enum|trait|interface|type|impl|module)";
        Regex::new(&format!(r"(?m)^{position}{modifiers}{keyword} [^\n]+\n"))
            .expect("valid pattern")
    });
    let mut room = text.len() * OUTLINE_PERCENT / 100;
    let lines =
        DECLARATION.find_iter(text).map(|line| line.range()).filter(|line| line.len() < 300);
    lines
        .take_while(move |line| room.checked_sub(line.len()).inspect(|left| room = *left).is_some())
}

pub(super) fn write_stubs(draft: &mut Draft, batch: &[usize]) {
    for (number, &at) in batch.iter().enumerate() {
        let text = draft.transcript.items[at].text();
        let id = draft.keep_original(text.to_string());
        let declarations: Vec<Range<usize>> = outline(&text).collect();
        let (but, end) =
            if declarations.is_empty() { ("", "") } else { (", but for these declarations", "\n") };
        let mut recipe = Recipe::default();
        // The first stub of a batch explains the way back for all of them.
        recipe.write(match number {
            0 => format!(
                "[bursar: old output cleared{but}. {}. The same goes for each id below. A read or a search can also be repeated.]{end}",
                draft.route(&id)
            ),
            _ => format!("[old output cleared{but}: bursar expand {id}]{end}"),
        });
        declarations.into_iter().for_each(|line| recipe.copy(line));
        let tokens = rough_tokens(recipe.render(&text).as_bytes()) + 4;
        draft.edit(at, Change::Cleared(recipe), tokens);
    }
}

/// The provider's placeholder names no way back, so a note does. The provider cannot spare single
/// results either, so instruction files among them are repeated in that note.
pub(super) fn ask_provider(draft: &mut Draft, batch: &[usize]) {
    let (items, Some(note_place)) = (&draft.transcript.items, draft.note_place()) else { return };
    let mut index = String::from(
        "Cleared tool results: call id, tool, subject, and the file that holds the result.\n",
    );
    for &at in batch {
        let item = &items[at];
        let id = draft.keep_original(item.text().into_owned());
        let subject = item.subject();
        index += &format!(
            "{}\t{}\t{subject}\t{}/{id}.txt\n",
            item.id, item.name, draft.at.policy.originals
        );
        draft.edit(at, Change::ClearedByProvider, PLACEHOLDER_TOKENS);
    }
    let id = draft.keep_original(index);
    let instructions: Vec<usize> =
        batch.iter().copied().filter(|&at| items[at].reads_instructions()).collect();
    let repeated =
        if instructions.is_empty() { "" } else { " The instruction files among them follow." };
    let note = format!(
        "[bursar: older tool results were cleared. To see one again, repeat the read or search, or look it up in the list of saved copies. {}.{repeated}]",
        draft.route(&id)
    );
    draft.append_note(note_place, &note, &instructions, Vec::new());
}
