//! Why a call is refused, and what its user is told.

use jiff::tz::TimeZone;
use strum::IntoStaticStr;

use super::definition::Budget;
use super::remedy::remedies;
use super::standing::{Leased, Standing};
use super::window::Period;
use crate::text::{counted, printable};
use crate::time;

/// In tokens. A smaller excess is not why a call was refused.
const NOTABLE_EXCESS: u64 = 2000;

#[derive(Debug, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    /// `needed` is the least that the call would have to hold.
    Spent {
        standing: Standing,
        needed: i64,
        excess_tokens: u64,
    },
    /// The call waited as long as it may for other calls to finish.
    Held(Standing),
    Unpriced {
        budget: Budget,
        model: String,
    },
    Loop {
        tool: String,
        repeats: u32,
    },
    /// A mistake in `.bursar.toml` hides its budgets.
    WrongFile(String),
    LedgerUnwritable(String),
    /// There is no lease left of that budget or, without one, the team's budgets are unknown.
    TeamUnreachable {
        budget: Option<Budget>,
        cause: String,
    },
}

impl Refusal {
    /// Where only a lease has no room, the cause is that it cannot be renewed.
    pub(super) fn or_outage(self) -> Self {
        match self.standing() {
            Some(Standing { budget, lease: Some(Leased { outage: Some(cause), .. }), .. }) => {
                Self::TeamUnreachable { budget: Some(budget.clone()), cause: cause.clone() }
            }
            _ => self,
        }
    }

    /// As it is stored, and printed in JSON.
    pub fn cause(&self) -> &'static str {
        self.into()
    }

    /// The budget that had no room.
    pub fn standing(&self) -> Option<&Standing> {
        match self {
            Self::Spent { standing, .. } | Self::Held(standing) => Some(standing),
            _ => None,
        }
    }

    pub fn message(&self, zone: &TimeZone) -> String {
        let why = match self {
            Self::Spent { standing, needed, excess_tokens } => format!(
                "the budget of {} has no room for it. Spent: {}; this call needs at least {}.{}{} {} {}",
                standing.described(),
                standing.budget.limit.show(standing.spent),
                standing.budget.limit.show(*needed),
                excess(*excess_tokens),
                unsettled(standing),
                reset(standing, zone),
                remedies(standing, *needed)
            ),
            Self::Held(standing) => format!(
                "calls still running hold the rest of the budget of {}. Spent: {}; held: {}. There may be room once they end. {} {}",
                standing.described(),
                standing.budget.limit.show(standing.spent),
                standing.budget.limit.show(standing.reserved),
                reset(standing, zone),
                remedies(standing, standing.reserved)
            ),
            Self::Unpriced { budget, model } => format!(
                "the model {model:?} has no price, so the budget of {budget} cannot hold it. Run `bursar prices update`, or give it a price under [prices] in config.toml."
            ),
            Self::Loop { tool, repeats } => format!(
                "the agent has made the same {tool} call with the same result {repeats} times in a row. Send it a new message to go on, or raise brake_repeats in config.toml."
            ),
            Self::WrongFile(mistake) => format!(
                "the repository's budgets cannot be read, and a mistake does not lift them. Mend {mistake}"
            ),
            Self::LedgerUnwritable(cause) => format!("a budget applies, and Bursar {cause}."),
            Self::TeamUnreachable { budget: Some(budget), cause } => format!(
                "the budget of {budget} applies, and this proxy has no lease left of it: {cause}. `bursar team status` checks the connection."
            ),
            Self::TeamUnreachable { budget: None, cause } => format!(
                "the team's budgets are not known here: {cause}. `bursar team status` checks the connection."
            ),
        };
        printable(&format!("Bursar stopped this call: {why}"))
    }
}

fn excess(tokens: u64) -> String {
    if tokens < NOTABLE_EXCESS {
        return String::new();
    }
    let tokens = counted(tokens, "token");
    format!(
        " For up to an hour, that includes {tokens} by which a recent prompt was larger than counted."
    )
}

fn unsettled(standing: &Standing) -> String {
    match standing.lease.as_ref().filter(|lease| lease.unsettled > 0) {
        Some(lease) => format!(
            " What is spent includes {} in leases that nobody has settled; see `bursar team status`.",
            standing.budget.limit.show(lease.unsettled)
        ),
        None => String::new(),
    }
}

fn reset(standing: &Standing, zone: &TimeZone) -> String {
    match (standing.window.end, standing.budget.per) {
        (Some(end), _) => format!(
            "It resets at {} ({}).",
            time::to_minute(end, zone),
            zone.iana_name().unwrap_or("local time")
        ),
        (None, Period::Hour) => "It frees up as the last hour's spending ages.".into(),
        (None, Period::Session) => "A new session starts afresh.".into(),
        (None, Period::Run) => "A new run starts afresh.".into(),
        (None, _) => "It does not reset.".into(),
    }
}
