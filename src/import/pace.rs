//! How long an import may keep the ledger to itself.

use std::time::{Duration, Instant};

use crate::home::Home;
use crate::ledger::Ledger;

/// Others get the ledger only between transactions, so each is followed by a pause.
pub struct Pace {
    pub work: Duration,
    pub pause: Duration,
}

/// Long transactions are far quicker. SQLite tries a locked ledger again every tenth of a second.
const ALONE: Pace = Pace { work: Duration::from_millis(2500), pause: Duration::from_millis(110) };
/// An agent's request may be waiting.
const BESIDE_PROXY: Pace =
    Pace { work: Duration::from_millis(15), pause: Duration::from_millis(15) };

/// Notices a proxy that starts during the import.
pub struct ProxyWatch<'a> {
    home: &'a Home,
    has_proxy: bool,
    last_look: Instant,
}

impl<'a> ProxyWatch<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self { home, has_proxy: Ledger::has_running_proxy(home), last_look: Instant::now() }
    }

    pub fn pace(&mut self) -> Pace {
        if self.last_look.elapsed() > BESIDE_PROXY.work {
            *self = Self::new(self.home);
        }
        if self.has_proxy { BESIDE_PROXY } else { ALONE }
    }
}
