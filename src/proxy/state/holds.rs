//! The holds that calls take on their budgets, and the lines in which they wait for one.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::learned::Learned;
use crate::budget::{self, Amount, Budget, Lines, Refusal, Standing, Turn, Verdict};
use crate::digest::Digest;
use crate::ledger::{
    Accounts, Call, CrashEstimate, HoldRequest, Ledger, LockWait, ProxySlot, Purpose, Ticket,
    Update,
};
use crate::pricing::Tokens;
use crate::proxy::booking::cost;
use crate::proxy::call::PreparedCall;
use crate::proxy::team::Team;
use crate::time::{self, Millis};

/// Tokio's mutex is fair, which makes it a queue.
type HoldQueue = tokio::sync::Mutex<()>;

/// Where a call stands in this proxy's line.
#[derive(Clone, Copy)]
pub struct Place {
    pub may_wait: bool,
    pub has_just_come: bool,
    /// Set while it is the first.
    pub others_behind: Option<usize>,
    /// It no longer waits for the team's database, and has only this proxy's leases to draw on.
    pub has_given_up_on_team: bool,
}

impl Place {
    const ON_ARRIVAL: Self = Self {
        may_wait: true,
        has_just_come: true,
        others_behind: None,
        has_given_up_on_team: false,
    };
}

/// Its methods block.
pub struct Holds {
    ledger: Arc<Ledger>,
    slot: Arc<ProxySlot>,
    learned: Arc<Learned>,
    pub team: Arc<Team>,
    /// By account.
    queues: Mutex<HashMap<String, Weak<HoldQueue>>>,
    /// Notified when calls have been booked.
    pub released: Notify,
    known_budgets: Mutex<KnownBudgets>,
}

/// The ledger's budgets as last read. They also serve when it cannot even be read.
struct KnownBudgets {
    budgets: Vec<Budget>,
    outside_changes: Option<Digest>,
}

impl KnownBudgets {
    fn read(ledger: &Ledger) -> Result<Self> {
        let outside_changes = ledger.outside_changes();
        Ok(Self { budgets: ledger.budgets(&[])?, outside_changes })
    }
}

impl Holds {
    /// The budgets are read at once, or a later fault of the ledger would let calls through.
    pub fn load(
        ledger: Arc<Ledger>,
        slot: Arc<ProxySlot>,
        learned: Arc<Learned>,
        team: Arc<Team>,
    ) -> Result<Self> {
        let known_budgets = Mutex::new(KnownBudgets::read(&ledger)?);
        let queues = Mutex::default();
        Ok(Self { ledger, slot, learned, team, queues, released: Notify::new(), known_budgets })
    }

    pub fn read_budgets(&self) -> Result<()> {
        *self.known_budgets.lock() = KnownBudgets::read(&self.ledger)?;
        Ok(())
    }

    pub fn queue(&self, account: String) -> Arc<HoldQueue> {
        let mut queues = self.queues.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(&account).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(account, Arc::downgrade(&queue));
        queue
    }

    /// A call's first try. `update` is stored with the hold, or without it if a budget is in the way.
    pub fn reserve_on_arrival(&self, call: &mut PreparedCall, update: Update) -> Result<Verdict> {
        self.reserve(call, Some(update), Place::ON_ARRIVAL, LockWait::Brief)
    }

    /// Gives the call its id and a line in the journal. `None` if it needs a hold in the ledger, or may need one.
    pub fn pass_without_budget(&self, call: &mut PreparedCall) -> Option<Verdict> {
        let changes = self.ledger.outside_changes();
        if changes.is_none() || changes != self.known_budgets.lock().outside_changes {
            self.read_budgets().ok()?;
        }
        if self.is_under(call, |_| true) || self.team.has_waiting_line(&call.row) {
            return None;
        }
        self.assign_id(call);
        let decide = |standings: &[Standing]| {
            let verdict = by_team_alone(call, standings, Place::ON_ARRIVAL);
            if let Verdict::Go { output_limit, .. } = verdict {
                self.note_in_journal(call, output_limit)?;
            }
            Ok(verdict)
        };
        let verdict = self.team.admit(&call.row, false, decide).ok()?;
        matches!(verdict, Verdict::Go { .. }).then_some(verdict)
    }

    /// Enters a call that has passed without a budget. A budget that was set since cannot stop it.
    pub fn note_under_way(&self, call: &PreparedCall, update: Update) -> Result<()> {
        let accounts = call.row.caller.accounts();
        let place = Place { may_wait: false, ..Place::ON_ARRIVAL };
        let request = HoldRequest {
            update: Some(update),
            ..hold_request(call, &accounts, place, time::now())
        };
        let granted = call.granted_output_limit.unwrap_or(u64::MAX);
        let estimate = |output: u64| self.crash_estimate(call, output.min(granted));
        self.ledger.reserve(&request, LockWait::Brief, estimate).map(drop)
    }

    fn note_in_journal(&self, call: &PreparedCall, output_limit: u64) -> std::io::Result<()> {
        let estimate = self.crash_estimate(call, output_limit);
        self.slot.journal.note(&estimate.into_call(None))
    }

    /// Whether the call would go, if need be after a wait.
    pub fn has_room_for(&self, call: &PreparedCall) -> bool {
        let accounts = call.row.caller.accounts();
        let request = HoldRequest {
            team_standings: &self.team.standings(&call.row, false),
            ..hold_request(call, &accounts, Place::ON_ARRIVAL, time::now())
        };
        !matches!(self.ledger.verdict(&request), Ok(Verdict::Refuse(_)))
    }

    /// Gives the call its id.
    fn reserve(
        &self,
        call: &mut PreparedCall,
        update: Option<Update>,
        place: Place,
        lock_wait: LockWait,
    ) -> Result<Verdict> {
        let now = self.assign_id(call);
        let accounts = call.row.caller.accounts();
        self.team.admit(&call.row, place.has_given_up_on_team, |team_standings| {
            let request =
                HoldRequest { update, team_standings, ..hold_request(call, &accounts, place, now) };
            self.ledger.reserve(&request, lock_wait, |output| self.crash_estimate(call, output))
        })
    }

    /// Gives the call its id. A ledger that cannot be written stops only calls under a hard budget.
    pub fn try_hold(&self, call: &mut PreparedCall, place: Place) -> Verdict {
        if call.row.purpose == Purpose::Free {
            self.assign_id(call);
            return without_hold(call);
        }
        let error = match self.reserve(call, None, place, LockWait::Brief) {
            Ok(verdict) => return verdict,
            Err(error) => error,
        };
        let refuse = |error| Refusal::LedgerUnwritable(format!("{error}")).into();
        if self.has_hard_budget(call) {
            return self.reserve(call, None, place, LockWait::Long).unwrap_or_else(refuse);
        }
        tracing::warn!("this call will be booked later: {error:#}");
        let pass = |_: &[Standing]| {
            drop(self.note_in_journal(call, call.worst_case.max_output));
            Ok(without_hold(call))
        };
        self.team.admit(&call.row, false, pass).unwrap_or_else(refuse)
    }

    pub fn note_booked<'a>(&self, rows: impl Iterator<Item = &'a Call>) {
        self.team.note_booked(rows);
        self.released.notify_waiters();
    }

    /// Gives the call its id and its day, and returns the time.
    fn assign_id(&self, call: &mut PreparedCall) -> Millis {
        let now = time::now();
        call.row.id = self.slot.call_id(now);
        call.first_id.get_or_insert(call.row.id);
        call.row.day = time::start_of_day(now, &call.received.config.zone);
        now
    }

    fn has_hard_budget(&self, call: &PreparedCall) -> bool {
        drop(self.read_budgets());
        let of_team = self.team.standings(&call.row, false);
        self.is_under(call, |budget| !budget.warn_only)
            || of_team.iter().any(|one| !one.budget.warn_only)
    }

    /// Whether any such budget covers the call, of those last read.
    fn is_under(&self, call: &PreparedCall, such: impl Fn(&Budget) -> bool) -> bool {
        let all = budget::in_force(self.known_budgets.lock().budgets.clone(), &call.file_budgets);
        budget::covering(&all, &call.row.caller.project).any(such)
    }

    /// What to book if this proxy dies before the call ends.
    fn crash_estimate(&self, call: &PreparedCall, output_limit: u64) -> CrashEstimate {
        let input = call.expected_prompt.input + self.learned.recent.excess(call);
        let prompt = Tokens { input, ..call.expected_prompt };
        CrashEstimate {
            call: cost::estimated_row(&call.row, prompt, &call.received.config.prices),
            output_limit,
            output_rate: call.worst_case.per_output.cost,
        }
    }
}

fn without_hold(call: &PreparedCall) -> Verdict {
    Verdict::Go { output_limit: call.worst_case.max_output, hold: Amount::default() }
}

/// For a call that no budget of this home covers, and that no other waits before.
fn by_team_alone(call: &PreparedCall, standings: &[Standing], place: Place) -> Verdict {
    budget::decide(standings, &call.worst_case, turn(call, place), &Lines::default())
}

fn turn(call: &PreparedCall, place: Place) -> Turn {
    Turn {
        may_wait: place.may_wait,
        has_just_come: place.has_just_come,
        expects_others: call.expects_parallel_calls,
        others_waiting: place.others_behind.unwrap_or_default(),
    }
}

fn hold_request<'a>(
    call: &'a PreparedCall,
    accounts: &'a Accounts,
    place: Place,
    now: Millis,
) -> HoldRequest<'a> {
    HoldRequest {
        accounts,
        worst_case: &call.worst_case,
        file_budgets: &call.file_budgets,
        checkouts: &call.budgeted_checkouts,
        team_standings: &[],
        turn: turn(call, place),
        ticket: Ticket {
            number: call.first_id.unwrap_or(i64::MAX),
            is_first: place.others_behind.is_some(),
        },
        now,
        zone: &call.received.config.zone,
        update: None,
    }
}
