//! What the pages are made from.

use std::sync::Arc;

use crate::ledger::Ledger;
use crate::settings::LiveConfig;

pub struct Site {
    pub config: Arc<LiveConfig>,
    pub ledger: Arc<Ledger>,
    /// The ledger holds made-up data.
    pub is_demo: bool,
}
