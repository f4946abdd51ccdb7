//! The proxy. `pipeline.rs` shows the life of a request, and `stages/` has a file for each step.

mod booking;
mod call;
mod cloud;
pub mod controls;
mod flex;
pub mod listener;
mod net;
mod open_call;
mod panics;
mod pipeline;
mod request;
pub mod server;
mod side_calls;
mod stages;
mod state;
mod team;
mod upkeep;
mod worst_case;

use std::sync::Arc;

use anyhow::Result;

pub use net::access::TOKEN_HEADER;
pub use net::client::{Client, Outgoing};
pub use net::headers::{OWN_ERROR_HEADER, PROBE_HEADER};
pub use net::route::Route;

use crate::home::Home;
use crate::ledger::{Ledger, ProxySlot};
use crate::settings::LiveConfig;
use booking::Booking;
use booking::notify::Notifier;
use booking::writer::Writer;
use cloud::credentials::AwsCredentials;
use net::limits::Limits;
use stages::plan::Knowledge;
use stages::store::Stores;
use state::code_index::CodeIndex;
use state::conversations::Conversations;
use state::holds::Holds;
use state::learned::Learned;
use state::originals::OriginalStore;
use state::pauses::Pauses;
use state::records::Records;
use state::redactions::Redactions;
use state::siblings::Siblings;
use team::{ProjectNames, Team};

/// All that requests share. No stage gets the whole of it: the pipeline hands each the parts it needs.
pub struct Proxy {
    home: Home,
    config: Arc<LiveConfig>,
    ledger: Arc<Ledger>,
    slot: Arc<ProxySlot>,
    client: Arc<Client>,
    aws: Arc<AwsCredentials>,
    limits: Limits,
    redactions: Redactions,
    conversations: Conversations,
    code_index: CodeIndex,
    originals: OriginalStore,
    learned: Arc<Learned>,
    records: Arc<Records>,
    holds: Arc<Holds>,
    team: Arc<Team>,
    project_names: ProjectNames,
    pauses: Arc<Pauses>,
    siblings: Siblings,
    booking: Arc<Booking>,
}

impl Proxy {
    /// Must be called within the runtime.
    pub fn start(home: Home, config: Arc<LiveConfig>, ledger: Arc<Ledger>) -> Result<Arc<Self>> {
        let slot = Arc::new(ledger.take_slot(&home)?);
        let client = Arc::new(Client::new(&config.get().settings.network)?);
        let learned = Arc::new(Learned::default());
        let records = Arc::new(Records::load(ledger.clone())?);
        let team = team::start(config.clone(), ledger.clone(), slot.clone())?;
        let holds =
            Arc::new(Holds::load(ledger.clone(), slot.clone(), learned.clone(), team.clone())?);
        let redactions = Redactions::load(ledger.clone())?;
        let pauses = Arc::new(Pauses::new(config.clone(), records.clone()));
        let notifier = Arc::new(Notifier::new(ledger.clone(), client.clone()));
        let writer = Writer {
            config: config.clone(),
            ledger: ledger.clone(),
            slot: slot.clone(),
            client: client.clone(),
            holds: holds.clone(),
            notifier: notifier.clone(),
        };
        let booking = Booking::new(
            writer.start()?,
            slot.clone(),
            learned.clone(),
            records.clone(),
            pauses.clone(),
            notifier,
        );
        Ok(Arc::new(Self {
            aws: Arc::new(AwsCredentials::new(client.clone())),
            limits: Limits::default(),
            siblings: Siblings::default(),
            project_names: ProjectNames::default(),
            conversations: Conversations::new(ledger.clone()),
            code_index: CodeIndex::new(home.clone()),
            originals: OriginalStore::new(&home),
            booking: Arc::new(booking),
            home,
            config,
            ledger,
            slot,
            client,
            redactions,
            learned,
            records,
            holds,
            team,
            pauses,
        }))
    }

    fn knowledge(&self) -> Knowledge<'_> {
        let Self { conversations, code_index, learned, records, pauses, .. } = self;
        Knowledge { conversations, code_index, learned, records, pauses }
    }

    fn stores(&self) -> Stores<'_> {
        let Self { conversations, originals, holds, pauses, .. } = self;
        Stores { conversations, originals, holds, pauses }
    }
}
