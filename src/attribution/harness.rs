//! How an agent is set up, in a form that shows when that changes.

use serde::{Deserialize, Serialize};

use super::label::Source;
use super::sections::sections;
use crate::digest::Digest;
use crate::memo::Memo;
use crate::transcript::{Item, Kind, Transcript};

const MEMO_BYTES: usize = 32 << 10;

/// The digests of an agent's tools and of its instruction files. Journals hold it as a pair.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "(Digest, Digest)", into = "(Digest, Digest)")]
pub struct Harness {
    pub tools: Digest,
    pub instructions: Digest,
}

impl Harness {
    /// Only a conversation that has tools tells how the agent is set up.
    pub(super) fn of(transcript: &Transcript) -> Option<Self> {
        let tools = transcript.items.iter().filter(|item| item.kind == Kind::Tool);
        // Descriptions hold dates and paths, so only the set of names counts.
        let names = tools.map(|tool| Digest::of(&*tool.name).0).reduce(u64::wrapping_add)?;
        Some(Self { tools: Digest(names), instructions: instructions_digest(transcript) })
    }
}

impl From<(Digest, Digest)> for Harness {
    fn from((tools, instructions): (Digest, Digest)) -> Self {
        Self { tools, instructions }
    }
}

impl From<Harness> for (Digest, Digest) {
    fn from(harness: Harness) -> Self {
        (harness.tools, harness.instructions)
    }
}

/// Changes when an instruction file that the agent starts with does.
fn instructions_digest(transcript: &Transcript) -> Digest {
    static MEMO: Memo<Option<Digest>> = Memo::new(MEMO_BYTES, |_| 0);
    let opening = transcript.items.iter().take_while(|item| item.turn == 0);
    let texts = opening.filter(|item| matches!(item.kind, Kind::System | Kind::Prompt));
    texts
        .filter_map(|item| MEMO.get(item.digest, || digest_of_pasted_files(item)))
        .fold(Digest::default(), Digest::and)
}

fn digest_of_pasted_files(item: &Item) -> Option<Digest> {
    let text = item.text();
    let files = sections(&text)
        .into_iter()
        .filter(|section| section.label.source == Source::InstructionFiles);
    // The heading holds a path, which differs between worktrees.
    let lines = files.flat_map(|file| file.text.lines().skip(1));
    let undated = lines.filter(|line| !line.starts_with("Today's date"));
    undated.map(Digest::of).reduce(Digest::and)
}
