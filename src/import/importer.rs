//! Turns the steps of each log into rows.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::conversation::{Conversation, SessionDay};
use super::misses::PreviousCall;
use super::reading::{Batch, End, ItemStep};
use super::summary::Summary;
use crate::agents::{Project, clipped_name};
use crate::attribution::LoggedItem;
use crate::budget::Period;
use crate::digest::{Digest, DigestMap};
use crate::ledger::{Call, Caller, Ending, ImportWriter, Known, time_of_call};
use crate::logs::{Log, LoggedCall, LoggedCaller};
use crate::pricing::Usage;
use crate::pricing::estimate::assumed_ratio;
use crate::settings::Config;
use crate::time;
use crate::transcript::Kind;

/// What is known of the log that is being booked.
#[derive(Default)]
struct OpenLog {
    conversations: DigestMap<Conversation>,
    conversations_begun: u64,
    has_calls: bool,
    has_undecided_calls: bool,
    /// The sessions that the proxy booked its calls to, each with the agent's own name for it.
    proxied_sessions: BTreeSet<(String, i64)>,
}

pub struct Importer<'a> {
    config: &'a Config,
    pub summary: Summary,
    /// By folder.
    projects: HashMap<String, String>,
    open: OpenLog,
}

impl<'a> Importer<'a> {
    pub fn new(config: &'a Config, summary: Summary) -> Self {
        Self { config, summary, projects: HashMap::new(), open: OpenLog::default() }
    }

    pub fn book(&mut self, writer: &mut ImportWriter, log: &Log, batch: Batch) -> Result<()> {
        let mut conversations = std::mem::take(&mut self.open.conversations);
        for step in batch.steps {
            let conversation = conversations.entry(step.chain).or_default();
            if step.begins {
                self.open.conversations_begun += 1;
                conversation.restart(log.key().and(Digest(self.open.conversations_begun)));
            }
            self.book_step(writer, conversation, step)?;
        }
        for conversation in conversations.values_mut() {
            conversation.store_shares(writer)?;
        }
        self.open.conversations = conversations;
        for mut call in batch.revisions {
            if let Known::Logged(id) = writer.matcher.find(&call)? {
                self.revise(writer, id, &mut call)?;
            }
        }
        batch.end.map_or(Ok(()), |end| self.end_log(writer, log, end))
    }

    fn book_step(
        &mut self,
        writer: &mut ImportWriter,
        conversation: &mut Conversation,
        step: ItemStep,
    ) -> Result<()> {
        let input: Vec<LoggedItem> = step.input.into_iter().flatten().collect();
        let answer: Vec<LoggedItem> = step.answer.into_iter().flatten().collect();
        let has = |kind: Kind| input.iter().any(|item| item.kind == kind);
        let is_from_user = has(Kind::Prompt) && !has(Kind::Result);
        conversation.ratio =
            step.call.as_ref().map(|call| assumed_ratio(&call.model)).or(conversation.ratio);
        let ratio = conversation.ratio.unwrap_or(1.0);
        conversation.history.add_input(input, ratio);
        let Some(mut call) = step.call else {
            conversation.history.add_answer(answer, &Usage::default(), ratio);
            return Ok(());
        };

        self.open.has_calls = true;
        if step.is_inherited || !self.is_new(writer, &mut call)? {
            conversation.history.pass(&call.usage);
        } else {
            let starts_prompt = is_from_user && call.caller.subagent.is_empty();
            self.add(writer, conversation, &mut call, &answer, starts_prompt)?;
        }
        conversation.history.add_answer(answer, &call.usage, ratio);
        conversation.previous = Some(PreviousCall::after(conversation.previous.as_ref(), &call));
        Ok(())
    }

    fn is_new(&mut self, writer: &mut ImportWriter, call: &mut LoggedCall) -> Result<bool> {
        match writer.matcher.find(call)? {
            Known::No => return Ok(true),
            Known::Logged(id) => {
                self.summary.known_calls += 1;
                self.revise(writer, id, call)?;
            }
            Known::Copy => self.summary.known_calls += 1,
            Known::Proxied { session } => {
                self.summary.proxied_calls += 1;
                self.open.proxied_sessions.insert((call.caller.session.clone(), session));
            }
            Known::Undecided => {
                self.summary.calls_under_way += 1;
                self.open.has_undecided_calls = true;
            }
        }
        Ok(false)
    }

    /// A call may have been imported while it was being answered. Its largest usage counts.
    fn revise(&mut self, writer: &mut ImportWriter, id: i64, call: &mut LoggedCall) -> Result<()> {
        if writer.imported_tokens(id)?.is_none_or(|tokens| tokens >= call.usage.tokens.total()) {
            return Ok(());
        }
        let costs = call.costs(&self.config.prices);
        let day = time::start_of_day(time_of_call(id), &self.config.zone);
        let added = writer.revise(id, day, &call.usage, costs)?;
        self.summary.add_cost(call.caller.agent, added);
        Ok(())
    }

    fn add(
        &mut self,
        writer: &mut ImportWriter,
        conversation: &mut Conversation,
        call: &mut LoggedCall,
        answer: &[LoggedItem],
        starts_prompt: bool,
    ) -> Result<()> {
        if !conversation.is_summing(&call.caller.session, call.at) {
            conversation.store_shares(writer)?;
        }
        let costs = call.costs(&self.config.prices);
        let ratio = conversation.ratio.unwrap_or(1.0);
        let previous = conversation.previous.as_ref();
        let mut row = Call {
            caller: self.caller(&call.caller),
            conversation: Some(conversation.id.0.cast_signed()),
            upstream: clipped_name(&call.caller.upstream),
            model: clipped_name(&call.model),
            ending: Ending::Complete,
            usage: call.usage.clone(),
            cost: costs.map(|costs| costs.total()),
            fees: costs.unwrap_or_default().fees,
            wait_ms: previous.map(|previous| (call.asked_at - previous.asked_at).max(0)),
            starts_prompt,
            miss: previous.and_then(|previous| previous.miss_of(call, &self.config.prices)),
            attribution: conversation.history.charge(
                &call.usage,
                costs.unwrap_or_default(),
                answer,
                ratio,
            ),
            imported: true,
            ..Call::default()
        };
        let session = writer.add(&mut row, call.at, &call.keys)?;
        conversation.summing.get_or_insert_with(|| SessionDay {
            name: call.caller.session.clone(),
            session,
            day: Period::Day.window(call.at, &self.config.zone).range(),
        });
        self.summary.add_call(call, session, row.cost);
        Ok(())
    }

    fn caller(&mut self, logged: &LoggedCaller) -> Caller {
        if !self.projects.contains_key(&logged.folder) {
            let project = Project::of_logged(&logged.folder, &self.config.settings.projects);
            self.projects.insert(
                logged.folder.clone(),
                project.map(|project| project.name).unwrap_or_default(),
            );
        }
        Caller {
            project: self.projects[&logged.folder].clone(),
            session: clipped_name(&logged.session),
            subagent: clipped_name(&logged.subagent),
            agent: logged.agent.name().to_owned(),
            branch: clipped_name(&logged.branch),
            subscription: logged.subscription,
            ..Caller::default()
        }
    }

    fn end_log(
        &mut self,
        writer: &ImportWriter,
        log: &Log,
        End { titles, outcome }: End,
    ) -> Result<()> {
        let open = std::mem::take(&mut self.open);
        for (name, title) in titles.iter().filter(|_| self.config.settings.titles) {
            let own = writer.session_named(&clipped_name(name))?.map(|(session, _)| session);
            let proxied = open.proxied_sessions.iter().filter(|(of, _)| of == name);
            for session in own.into_iter().chain(proxied.map(|(_, session)| *session)) {
                writer.offer_title(session, title)?;
            }
        }
        match outcome {
            Err(error) => self.summary.add_unreadable(&log.path, error.to_string(), log.is_named),
            Ok(_) if log.is_named && !open.has_calls => {
                let reason =
                    "it holds no call; give a log of Claude Code, Codex, opencode or Gemini CLI";
                self.summary.add_unreadable(&log.path, reason.into(), true);
            }
            Ok(damage) => {
                self.summary.add_damage(log, damage);
                if !open.has_undecided_calls {
                    writer.mark_as_read(log)?;
                }
            }
        }
        Ok(())
    }
}
