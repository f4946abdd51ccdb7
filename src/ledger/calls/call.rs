//! One upstream call, as it is booked.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::ids::time_of;
use crate::agents::Title;
use crate::attribution::Attribution;
use crate::budget::Amount;
use crate::digest::Digest;
use crate::ledger::budgets::accounts::Accounts;
use crate::ledger::budgets::quotas::Quota;
use crate::money::Money;
use crate::planner::{Decision, Miss, Savings};
use crate::pricing::Usage;
use crate::time::Millis;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    /// Empty for unattributed traffic.
    pub project: String,
    pub session: String,
    /// Empty for the main agent.
    pub subagent: String,
    pub agent: String,
    /// Its git branch, and the `bursar run` that it works in. Either may be empty.
    pub branch: String,
    pub run: String,
    pub subscription: bool,
    /// Set while a holdout experiment runs.
    pub held_out: Option<bool>,
    /// The project's name in the team, if the home was in one when the call was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team_project: Option<String>,
}

impl Caller {
    pub fn accounts(&self) -> Accounts {
        Accounts::new(&self.project, &self.session).in_run(&self.run)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    #[default]
    Agent,
    Renewal,
    Summary,
    /// A probe of `bursar verify`.
    Verify,
    /// Token counting, a list of models, or anything else that reported no usage.
    Free,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    Complete,
    Error,
    CutOff,
    ClientGone,
    /// The proxy died while the call was under way.
    #[default]
    Crashed,
}

impl Ending {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Its JSON form is stored for calls under way, and for rows that wait for the ledger.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// From `ProxySlot::call_id`.
    pub id: i64,
    /// The start of the local day on which it began.
    pub day: Millis,
    pub caller: Caller,
    pub conversation: Option<i64>,
    pub upstream: String,
    pub model: String,
    pub purpose: Purpose,
    pub ending: Ending,
    pub status: Option<u16>,
    /// What the provider called its error.
    pub error_type: Option<String>,
    /// The digest of the provider's id for the answer.
    pub answer: Option<Digest>,
    /// How many turns of the model its prompt had.
    pub turn: Option<u32>,
    /// What it offers as its session's title.
    pub title: Option<Title>,
    /// It is known from an agent's log alone.
    pub imported: bool,
    pub usage: Usage,
    pub estimated: bool,
    pub cost: Option<Money>,
    pub fees: Money,
    /// What budgets count.
    pub charge: Money,
    pub first_byte_ms: Option<Millis>,
    pub duration_ms: Millis,
    /// The time since the conversation's previous call began.
    pub wait_ms: Option<Millis>,
    pub lowered_output_limit: Option<u64>,
    /// The user has just written something.
    pub starts_prompt: bool,
    pub miss: Option<Miss>,
    pub savings: Savings,
    /// The savings are those that Bursar would have made.
    pub observed: bool,
    pub decisions: Vec<Decision>,
    pub attribution: Attribution,
    pub quotas: Vec<Quota>,
}

impl Call {
    pub fn at(&self) -> Millis {
        time_of(self.id)
    }

    /// What it adds to its budgets.
    pub fn spent(&self) -> Amount {
        Amount { cost: self.charge, tokens: self.usage.tokens.total() }
    }
}
