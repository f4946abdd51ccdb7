//! The proxy's part in a team. Calls are admitted against leases in memory, and one thread talks to the database.

mod admission;
mod names;
mod rounds;
mod state;

use std::sync::Arc;

use anyhow::Result;

pub use admission::{Team, WishGuard};
pub use names::ProjectNames;

use crate::ledger::{Ledger, ProxySlot};
use crate::settings::LiveConfig;

pub fn start(
    config: Arc<LiveConfig>,
    ledger: Arc<Ledger>,
    slot: Arc<ProxySlot>,
) -> Result<Arc<Team>> {
    let team = Arc::new(Team::new(config, ledger));
    let rounds = rounds::Rounds::new(team.clone(), slot);
    std::thread::Builder::new().name("team".into()).spawn(move || rounds.run_forever())?;
    Ok(team)
}
