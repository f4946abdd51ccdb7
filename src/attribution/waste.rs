//! Parts of a conversation that better habits would have avoided.

use std::collections::HashSet;

use crate::digest::{Digest, DigestMap};
use crate::transcript::{Intent, Item, Kind, Transcript};

/// Each side of a change of topic must have worked on this many files.
const TOPIC_FILES: usize = 3;

/// What an item has to do with a file.
#[derive(Clone, Copy)]
pub enum FileUse {
    None,
    /// A call that reads or edits it.
    Call {
        file: Digest,
        writes_whole: bool,
    },
    /// The result of a read, as a digest of what was asked and what came back.
    Read(Digest),
}

impl FileUse {
    pub fn of(item: &Item) -> Self {
        let Some(action) = &item.action else { return Self::None };
        match (item.kind, action.intent) {
            (Kind::Result, Intent::Read) => {
                let with_text =
                    item.texts.last().map(|text| action.key.and(Digest::of(text.raw())));
                Self::Read(with_text.unwrap_or(action.key))
            }
            (Kind::Call, Intent::Read | Intent::Edit) if !action.subject.is_empty() => Self::Call {
                file: Digest::of(&action.subject),
                writes_whole: item.name.to_ascii_lowercase().contains("write"),
            },
            _ => Self::None,
        }
    }
}

/// Follows a conversation item by item. `M` marks a place in it.
#[derive(Default)]
pub struct FileHistory<M> {
    reads: HashSet<Digest>,
    /// For each file, how many were known before it.
    files: DigestMap<usize>,
    /// The prompts since which no earlier file has been touched, each with the number of those files.
    possible_topics: Vec<(usize, M)>,
}

impl<M: Copy> FileHistory<M> {
    /// Returns whether it is a read that returns what an earlier one did, or a write of a whole file
    /// that was known before.
    pub fn add(&mut self, file_use: FileUse) -> bool {
        match file_use {
            FileUse::None => false,
            FileUse::Read(digest) => !self.reads.insert(digest),
            FileUse::Call { file, writes_whole } => {
                let known = self.files.len();
                let position = *self.files.entry(file).or_insert(known);
                let still_possible =
                    self.possible_topics.partition_point(|(files, _)| *files <= position);
                self.possible_topics.truncate(still_possible);
                writes_whole && position < known
            }
        }
    }

    pub fn add_prompt(&mut self, mark: M) {
        self.possible_topics.push((self.files.len(), mark));
    }

    /// The newest prompt after which the agent has touched none of the files that it had before.
    pub fn topic_start(&self) -> Option<M> {
        let has_enough_after = |(before, _): &(usize, M)| before + TOPIC_FILES <= self.files.len();
        let newest = self.possible_topics.partition_point(has_enough_after).checked_sub(1)?;
        let (before, mark) = self.possible_topics[newest];
        (before >= TOPIC_FILES).then_some(mark)
    }
}

pub struct Waste {
    /// For each item, as [`FileHistory::add`] judges it.
    pub is_wasted: Vec<bool>,
    /// The index of the prompt with which the present topic began, or 0.
    pub topic_start: usize,
}

pub fn find(transcript: &Transcript) -> Waste {
    let mut history = FileHistory::default();
    let mut is_wasted = Vec::with_capacity(transcript.items.len());
    for (index, item) in transcript.items.iter().enumerate() {
        if item.kind == Kind::Prompt {
            history.add_prompt(index);
        }
        is_wasted.push(history.add(FileUse::of(item)));
    }
    Waste { is_wasted, topic_start: history.topic_start().unwrap_or(0) }
}

pub fn is_poll(item: &Item) -> bool {
    item.action.as_ref().is_some_and(|action| action.is_poll)
}

/// The tool's name, if the model's last turn only polled and the user has added nothing.
pub fn polling_tool<'a>(transcript: &'a Transcript) -> Option<&'a str> {
    let newest = transcript.newest().iter().filter(|item| item.kind != Kind::System);
    let tool = &newest.clone().next()?.name;
    newest.clone().all(is_poll).then_some(tool)
}
