//! Each kind of caller's record, and the verdicts on each model's rules.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use crate::ledger::{Ledger, Lessons, LeverOff, ModelVerdict, RecordKey};
use crate::planner::{Decision, Habits, ModelRules, Record, Stopped, Verdict, Wait};
use crate::time::{self, HOUR, Millis};

/// Past this many, those that the ledger has are read from it again when they are needed.
const MAX_IN_MEMORY: usize = 256;

/// Whose record a call belongs to.
#[derive(Clone)]
pub struct CallerKind {
    pub key: RecordKey,
    pub is_coding_agent: bool,
    pub is_main: bool,
}

impl CallerKind {
    /// A person has the same habits with all coding agents, in all projects. Sub-agents have their own.
    fn has_users_habits(&self) -> bool {
        self.is_coding_agent && self.is_main
    }
}

pub struct Records {
    ledger: Arc<Ledger>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    by_key: HashMap<RecordKey, Changing<Record>>,
    agents_habits: Changing<Habits>,
    /// As last read from the ledger.
    off_for_all: Vec<LeverOff>,
    verdicts: Vec<ModelVerdict>,
    /// What the ledger does not have yet.
    new_levers_off: Vec<LeverOff>,
    new_verdicts: Vec<ModelVerdict>,
}

#[derive(Default)]
struct Changing<T> {
    value: T,
    is_unstored: bool,
}

impl<T: Clone> Changing<T> {
    fn change(&mut self) -> &mut T {
        self.is_unstored = true;
        &mut self.value
    }

    fn take_unstored(&mut self) -> Option<T> {
        std::mem::take(&mut self.is_unstored).then(|| self.value.clone())
    }
}

impl Known {
    /// Oldest first.
    fn verdicts_on(&self, key: &RecordKey) -> impl Iterator<Item = Verdict> {
        let all = self.verdicts.iter().chain(&self.new_verdicts);
        let here = all.filter(|known| known.upstream == key.upstream && known.model == key.model);
        here.map(|known| known.verdict)
    }
}

impl Records {
    pub fn load(ledger: Arc<Ledger>) -> Result<Self> {
        let agents_habits = Changing { value: ledger.habits()?, is_unstored: false };
        let records =
            Self { ledger, known: Mutex::new(Known { agents_habits, ..Known::default() }) };
        records.catch_up(time::now())?;
        Ok(records)
    }

    /// May read the ledger, if no call of that kind has been planned of late.
    pub fn of(&self, caller: &CallerKind) -> Record {
        let mut record = self.with(&caller.key, |record| record.value.clone());
        if caller.has_users_habits() {
            record.habits = self.known.lock().agents_habits.value.clone();
        }
        record
    }

    fn with<T>(&self, key: &RecordKey, work: impl FnOnce(&mut Changing<Record>) -> T) -> T {
        if let Some(record) = self.known.lock().by_key.get_mut(key) {
            return work(record);
        }
        let value = self.ledger.record(key).unwrap_or_default();
        let by_key = &mut self.known.lock().by_key;
        if by_key.len() >= MAX_IN_MEMORY {
            by_key.retain(|_, record| record.is_unstored);
        }
        work(by_key.entry(key.clone()).or_insert(Changing { value, is_unstored: false }))
    }

    /// Gives the rules what is known of the model for all callers.
    pub fn complete(&self, rules: &mut ModelRules, key: &RecordKey) {
        let known = self.known.lock();
        for verdict in known.verdicts_on(key) {
            rules.note(verdict);
        }
        let is_here =
            |off: &&LeverOff| off.key.upstream == key.upstream && off.key.model == key.model;
        rules.levers_off.extend(known.off_for_all.iter().filter(is_here).map(|off| off.lever));
    }

    pub fn note_call(
        &self,
        caller: &CallerKind,
        number: u32,
        calls_tool: bool,
        wait: Option<Wait>,
    ) {
        let note = |habits: &mut Habits| habits.note_call(number, calls_tool, wait);
        if caller.has_users_habits() {
            note(self.known.lock().agents_habits.change());
        } else {
            self.with(&caller.key, |record| note(&mut record.change().habits));
        }
    }

    pub fn note_verdict(&self, key: &RecordKey, verdict: Verdict) {
        let mut known = self.known.lock();
        let latest = known.verdicts_on(key).filter(|known| known.rule == verdict.rule).last();
        if latest != Some(verdict) {
            let RecordKey { upstream, model, .. } = key.clone();
            known.new_verdicts.push(ModelVerdict { upstream, model, verdict });
        }
    }

    /// Changes a record, and returns a decision for each lever that `change` stops.
    pub fn update<S: IntoIterator<Item = Stopped>>(
        &self,
        key: &RecordKey,
        change: impl FnOnce(&mut Record) -> S,
    ) -> Vec<Decision> {
        let stopped = self.with(key, |record| change(record.change()));
        stopped.into_iter().map(|stopped| self.turn_off(key, stopped)).collect()
    }

    fn turn_off(&self, key: &RecordKey, Stopped { lever, stop, net }: Stopped) -> Decision {
        let RecordKey { upstream, model, caller, .. } = key;
        let hours = (stop.until - stop.at) / HOUR;
        let reason = format!(
            "turned off for {model} at {upstream}, for {caller} in this project and for {hours} hours: {}",
            stop.reason
        );
        tracing::warn!("{}: {} {reason}", key.project, lever.name());
        self.known.lock().new_levers_off.push(LeverOff {
            key: key.clone(),
            lever,
            reason: stop.reason,
            at: stop.at,
            until: stop.until,
            net_usd: Some(net),
        });
        Decision { lever, reason }
    }

    /// Takes in what `bursar verify` and other proxies have stored. Blocks.
    pub fn catch_up(&self, now: Millis) -> Result<()> {
        let verdicts = self.ledger.verdicts()?;
        let mut off_for_all = self.ledger.levers_off(now)?;
        off_for_all.retain(|off| off.key.caller.is_empty());
        let mut known = self.known.lock();
        known.verdicts = verdicts;
        known.off_for_all = off_for_all;
        Ok(())
    }

    /// Records and habits that cannot be stored now go with their next change. Blocks.
    pub fn store(&self, now: Millis) -> Result<()> {
        let mut known = self.known.lock();
        let habits = known.agents_habits.take_unstored();
        let records = known.by_key.iter_mut();
        let lessons = Lessons {
            records: records
                .filter_map(|(key, record)| Some((key.clone(), record.take_unstored()?)))
                .collect(),
            levers_off: std::mem::take(&mut known.new_levers_off),
            verdicts: known.new_verdicts.clone(),
        };
        drop(known);
        if let Some(habits) = habits {
            drop(self.ledger.store_habits(&habits));
        }
        if lessons.is_empty() {
            return Ok(());
        }
        let stored = self.ledger.store_lessons(&lessons, now);
        let mut known = self.known.lock();
        if stored.is_ok() {
            known.new_verdicts.retain(|verdict| !lessons.verdicts.contains(verdict));
            known.verdicts.extend(lessons.verdicts);
        } else {
            known.new_levers_off.extend(lessons.levers_off);
        }
        stored
    }
}
