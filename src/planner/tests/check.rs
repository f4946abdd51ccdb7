//! Runs the planner through a conversation, against a provider that bills as forecast.

use std::fmt::Write;
use std::sync::LazyLock;

use expect_test::Expect;
use serde::Deserialize;
use serde_json::json;

use super::conversation::{Conversation, source};
use crate::planner::{
    self, Author, Backend, CachePolicy, Change, CompactionPolicy, Edit, Edits, Hit, Lever, Memory,
    Mode, ModelRules, Occasion, Plan, PlanInputs, Policy, Record, Reported, Retrieved, SummaryJob,
    TrimPolicy,
};
use crate::pricing::{PriceTable, Tokens};
use crate::text::counted;
use crate::time::{MINUTE, Millis, SECOND};
use crate::transcript::{Item, Kind, Lifetime, Transcript};

pub const SONNET: &str = "claude-sonnet-4-6";
/// It binds its thinking to the history.
pub const OPUS: &str = "claude-opus-5-5";
pub const GPT: &str = "gpt-6.1-sol";
pub const BINDING_GPT: &str = "gpt-6.2-astra";

/// A conversation starts on Sonnet with the user's task, the default settings, and an agent that sets
/// its own markers.
pub enum Step<'a> {
    Model(&'static str),
    /// Sections of `config.toml`.
    Settings(&'a str),
    TurnOff(Lever),
    Login,
    SubAgent,
    AgentMarkers(Option<Lifetime>),
    AgentCompacts,
    RemoteHistory,

    /// The model answers, and the user writes this.
    Prompt(&'a str),
    /// A command and its output.
    Run(&'a str, &'a str),
    /// A path and what reading it returns.
    Read(&'a str, &'a str),
    /// Another tool and its output.
    Tool(&'a str, &'a str),
    Edit(&'a str),
    /// So many turns that each think, read a new file and are sent.
    ReadFiles(usize),
    /// So many turns that each think at length, write a new file and are sent.
    WriteFiles(usize),
    /// The agent drops so many items from the end.
    Rewind(usize),
    /// The index is sure of this path and code for the next request.
    Found(&'a str, &'a str),
    /// The index has these paths for the next request, best first.
    Places(&'a [&'a str]),
    /// Another conversation begins in the same project.
    NewConversation,

    Send,
    /// The request is sent, and the provider reads nothing from its cache.
    SendAndMiss,
    /// The summary that was asked for arrives.
    Summary(&'a str),
    /// Minutes in which renewals can be made.
    Pause(i64),
    /// Minutes in which nothing can.
    Sleep(i64),
}

#[track_caller]
pub fn check(steps: &[Step], expected: Expect) {
    expected.assert_eq(&show(steps));
}

/// For each call that has any, the edits and the markers of ours, with their reasons.
pub fn show(steps: &[Step]) -> String {
    let mut session = Session::new();
    for step in steps {
        session.take(step);
    }
    if session.shown.is_empty() {
        session.shown = format!("no change in {}\n", counted(session.memory.calls.into(), "call"));
    }
    session.shown
}

struct Session {
    conversation: Conversation,
    rules: ModelRules,
    policy: Policy,
    record: Record,
    now: Millis,
    edits: Edits,
    memory: Memory,
    retrieved: Retrieved,
    summary_job: Option<SummaryJob>,
    files_used: usize,
    shown: String,
}

impl Session {
    fn new() -> Self {
        Self {
            conversation: Conversation::new(SONNET),
            rules: rules_of(SONNET),
            policy: policy_of(""),
            record: Record::default(),
            now: 0,
            edits: Edits::default(),
            memory: Memory::default(),
            retrieved: Retrieved { allowance: 300, ..Retrieved::default() },
            summary_job: None,
            files_used: 0,
            shown: String::new(),
        }
    }

    fn inputs(&self) -> PlanInputs<'_> {
        PlanInputs { rules: &self.rules, policy: &self.policy, record: &self.record, now: self.now }
    }

    fn take(&mut self, step: &Step) {
        let conversation = &mut self.conversation;
        match *step {
            Step::Model(model) => {
                conversation.model = model;
                self.rules = rules_of(model);
            }
            Step::Settings(toml) => self.policy = policy_of(toml),
            Step::TurnOff(lever) => self.rules.levers_off.push(lever),
            Step::Login => self.rules.allows_own_calls = false,
            Step::SubAgent => self.rules.is_main = false,
            Step::AgentMarkers(lifetime) => conversation.marker = lifetime,
            Step::AgentCompacts => conversation.agent_compacts = true,
            Step::RemoteHistory => conversation.remote_history = true,
            Step::Prompt(text) => {
                conversation.add(Kind::Answer, "Done.");
                conversation.add(Kind::Prompt, text);
            }
            Step::Run(command, output) => {
                conversation.add_tool_use("Bash", json!({"command": command}), output)
            }
            Step::Read(path, text) => {
                conversation.add_tool_use("Read", json!({"file_path": path}), text)
            }
            Step::Tool(name, output) => conversation.add_tool_use(name, json!({}), output),
            Step::Edit(path) => conversation.add_tool_use("Edit", json!({"file_path": path}), "ok"),
            Step::ReadFiles(count) => self.read_files(count),
            Step::WriteFiles(count) => self.write_files(count),
            Step::Rewind(items) => conversation.drop_last(items),
            Step::Found(path, text) => self.retrieved.hits.push(hit(path, text)),
            Step::Places(paths) => {
                let unsure = |path: &&str| Hit { confident: false, ..hit(path, "code") };
                self.retrieved.hits.extend(paths.iter().map(unsure));
            }
            Step::NewConversation => {
                *conversation = Conversation::new(conversation.model);
                self.edits = Edits::default();
                self.memory = Memory::default();
            }
            Step::Send => self.send(|forecast| forecast),
            Step::SendAndMiss => {
                self.send(|forecast| Tokens { cache_write: forecast.prompt(), ..Tokens::default() })
            }
            Step::Summary(text) => {
                let job = self.summary_job.take().expect("no summary was asked for");
                self.memory.ready_summary = Some(job.finish(text, None));
                self.memory.summary_under_way = false;
            }
            Step::Pause(minutes) => self.pause(self.now + minutes * MINUTE),
            Step::Sleep(minutes) => self.now += minutes * MINUTE,
        }
    }

    fn read_files(&mut self, count: usize) {
        for _ in 0..count {
            self.files_used += 1;
            let name = format!("f{}", self.files_used);
            self.conversation.add(Kind::Thinking, &format!("Next is {name}."));
            self.take(&Step::Read(&format!("{name}.rs"), &source(&name)));
            self.take(&Step::Send);
        }
    }

    fn write_files(&mut self, count: usize) {
        for _ in 0..count {
            self.files_used += 1;
            let name = format!("f{}", self.files_used);
            self.conversation.add(Kind::Thinking, &source(&name));
            let arguments = json!({"file_path": format!("{name}.rs"), "content": source(&name)});
            self.conversation.add_tool_use("Write", arguments, "Written.");
            self.take(&Step::Send);
        }
    }

    fn pause(&mut self, end: Millis) {
        while let Some(renewal) = planner::next_renewal(&self.memory, self.inputs())
            && renewal.due < end
        {
            let seconds = (renewal.due - self.now) / SECOND;
            writeln!(self.shown, "after {seconds} s: {}", renewal.decision.reason).unwrap();
            let cost = self.rules.price.cost(renewal.tokens);
            planner::note_renewal(&mut self.memory, renewal.due, cost);
        }
        self.now = end;
    }

    /// `bill` turns the forecast into what the provider reports.
    fn send(&mut self, bill: impl FnOnce(Tokens) -> Tokens) {
        self.now += SECOND;
        let (plan, mut lines) = self.conversation.with_transcript(|transcript| {
            let inputs = self.inputs();
            let plan =
                planner::plan(transcript, &self.edits, &self.memory, inputs, &self.retrieved);
            let lines = describe_plan(transcript, &plan);
            (plan, lines)
        });
        self.retrieved.hits.clear();
        self.edits.insert_all(&plan.new_edits);
        self.memory.note_summaries(plan.is_done_with_summary(), plan.summary_too_long);
        if plan.summary_job.is_some() {
            self.summary_job = plan.summary_job;
            self.memory.summary_under_way = true;
        }

        let tokens = bill(plan.forecast.bill);
        let context = Some(tokens.prompt());
        let reported = Reported { tokens, context, factor: 1.0, ..Reported::default() };
        let settlement = planner::settle(&mut self.memory, plan.forecast, &reported, &self.rules);
        self.record.habits.note_call(self.memory.calls, false, settlement.wait);
        if let Some(miss) = settlement.miss {
            lines.push(format!("cache miss: {}", miss.cause.name()));
        }
        if let Some(failure) = &settlement.findings.failure {
            lines.push(format!("{} failed: {}", failure.lever.name(), failure.reason));
        }
        if let Some(verdict) = settlement.findings.verdict {
            self.rules.note(verdict);
        }
        let occasion = Occasion { conversation: 1, now: self.now };
        for stopped in settlement.enter_in(&mut self.record, occasion) {
            lines.push(format!("turn off {}: {}", stopped.lever.name(), stopped.stop.reason));
        }
        if !lines.is_empty() {
            writeln!(self.shown, "call {}\n  {}", self.memory.calls, lines.join("\n  ")).unwrap();
        }
    }
}

fn rules_of(model: &str) -> ModelRules {
    static PRICES: LazyLock<PriceTable> =
        LazyLock::new(|| PriceTable::new(None, &Default::default()).unwrap());
    let backend = if model.starts_with("gpt") { Backend::OpenAi } else { Backend::Anthropic };
    ModelRules::new(&PRICES, model, backend, 0)
}

fn policy_of(toml: &str) -> Policy {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Settings {
        mode: Mode,
        trim: TrimPolicy,
        compaction: CompactionPolicy,
        cache: CachePolicy,
    }
    let Settings { mode, trim, compaction, cache } = toml::from_str(toml).unwrap();
    Policy { mode, trim, compaction, cache, originals: "originals".into(), ..Policy::default() }
}

fn hit(path: &str, text: &str) -> Hit {
    Hit {
        path: path.into(),
        start_line: 1,
        end_line: text.lines().count() as u64,
        score: 1.0,
        text: text.into(),
        symbol: String::new(),
        confident: true,
    }
}

fn describe_plan(transcript: &Transcript, plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    let mut edits = plan.new_edits.clone();
    edits.retain(|edit| edit.change != Change::Whole);
    // A note that a later pass has added to is shown once.
    edits.dedup_by(|later, earlier| {
        let is_same = later.place == earlier.place && later.slot() == earlier.slot();
        if is_same {
            std::mem::swap(later, earlier);
        }
        is_same
    });
    let edits: Vec<_> = edits.iter().map(|edit| describe_edit(transcript, edit)).collect();
    for alike in edits.chunk_by(|(_, one), (_, next)| one == next) {
        let names: Vec<&str> = alike.iter().map(|(name, _)| name.as_str()).collect();
        let (_, change) = &alike[0];
        lines.push(match names.as_slice() {
            [first, .., last] if names.len() > 6 => format!("{first} to {last}: {change}"),
            _ => format!("{}: {change}", names.join(", ")),
        });
    }
    for mark in plan.marks.iter().filter(|mark| mark.ours) {
        let marked = &transcript.items[plan.blocks[mark.block].item];
        lines.push(format!("{}: {:?} marker", name_of(marked), mark.lifetime));
    }
    if let Some(key) = &plan.cache_key {
        lines.push(format!("cache key {key}"));
    }
    if let Some(job) = &plan.summary_job {
        let kind = match job.author {
            Author::Model => "a model's",
            Author::Anthropic => "a signed",
            Author::OpenAi => "OpenAI's",
        };
        let turns = transcript.items[job.first_kept].turn - 1;
        lines.push(format!("asks for {kind} summary of {turns} turns"));
    }
    for decision in &plan.decisions {
        lines.push(format!("why ({}): {}", decision.lever.name(), decision.reason));
    }
    lines
}

/// The edited item's name, and what happens to it.
fn describe_edit(transcript: &Transcript, edit: &Edit) -> (String, String) {
    let name_at = |place| {
        let is_there = |item: &&Item| item.place == place || item.anchor == place;
        name_of(transcript.items.iter().find(is_there).unwrap())
    };
    let change = match &edit.change {
        Change::Whole => "whole".into(),
        Change::Trimmed { cut: true, .. } => "cut".into(),
        Change::Trimmed { cut: false, .. } => "tidied".into(),
        Change::Pointer { copy, .. } => format!("points to {}", name_at(*copy)),
        Change::Restored { read } => format!("restored from {}", name_at(*read)),
        Change::Recalled { keeps_result: false, .. } => "recalled".into(),
        Change::Recalled { keeps_result: true, .. } => "whole, and recalled".into(),
        Change::Cleared(_) => "cleared".into(),
        Change::ClearedByProvider => "cleared by the provider".into(),
        Change::ThinkingCleared => "thinking cleared".into(),
        Change::Compacted { carry, .. } => {
            let carried = Vec::from_iter(carry.iter().map(|place| name_at(*place)));
            format!("follows a compaction with [{}]", carried.join(", "))
        }
        Change::Omitted => "omitted".into(),
        Change::Returned => "returned".into(),
        Change::Note { carry, attached, .. } => {
            let carried = carry.iter().map(|place| name_at(*place));
            let code = attached.iter().filter_map(|part| part.path.clone());
            format!("note with [{}]", Vec::from_iter(carried.chain(code)).join(", "))
        }
        Change::Summary(texts) => format!("follows summary {}", texts.len()),
        Change::SignedSummary(_) => "follows a signed summary".into(),
    };
    (name_at(edit.place), change)
}

/// As "make@2", for the output of `make` in turn 2.
fn name_of(item: &Item) -> String {
    let name = match item.kind {
        Kind::Result if item.subject().is_empty() => item.name.to_string(),
        Kind::Result => item.subject().to_owned(),
        kind => format!("{kind:?}").to_lowercase(),
    };
    format!("{name}@{}", item.turn)
}
