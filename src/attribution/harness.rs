//! How an agent is set up.

use super::label::Source;
use super::sections::sections;
use crate::digest::Digest;
use crate::memo::Memo;
use crate::transcript::{Item, Kind, Transcript};

/// Only a conversation that has tools tells how the agent is set up.
pub fn harness(transcript: &Transcript) -> Option<(Digest, Digest)> {
    let tools = transcript.items.iter().filter(|item| item.kind == Kind::Tool);
    // Descriptions hold dates and paths, so only the set of names counts.
    let names = tools.map(|tool| Digest::of(&*tool.name).0).reduce(u64::wrapping_add)?;
    Some((Digest(names), instructions_digest(transcript)))
}

/// Changes when an instruction file that the agent starts with does.
pub fn instructions_digest(transcript: &Transcript) -> Digest {
    static MEMO: Memo<Option<Digest>> = Memo::new(32 << 10, |_| 0);
    let of_files = |item: &Item| {
        let text = item.text();
        let files = sections(&text)
            .into_iter()
            .filter(|(label, _)| label.source == Source::InstructionFiles);
        // The heading holds a path, which differs between worktrees.
        let bodies = files.filter_map(|(_, range)| Some(text[range].split_once('\n')?.1));
        let undated = bodies.flat_map(str::lines).filter(|line| !line.starts_with("Today's date"));
        undated.map(Digest::of).reduce(Digest::and)
    };
    let opening = transcript.items.iter().take_while(|item| item.turn == 0);
    let texts = opening.filter(|item| matches!(item.kind, Kind::System | Kind::Prompt));
    texts
        .filter_map(|item| MEMO.get(item.digest, || of_files(item)))
        .fold(Digest::default(), Digest::and)
}
