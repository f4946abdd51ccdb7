//! The proxy. A request flows one way: identify, parse, replay stored edits, plan, reserve, send,
//! meter, settle.

mod activity;
mod admission;
mod attach;
mod booking;
mod bookkeeper;
mod client;
mod conversations;
mod editing;
mod encoding;
mod exchange;
mod guard;
mod headers;
mod identity;
mod learned;
mod limits;
mod notify;
mod otlp;
mod panics;
mod pauses;
mod prepare;
mod receive;
mod recovery;
mod relay;
mod route;
mod secrets;
mod server;
mod side_calls;
mod trip;
mod upkeep;
mod worst_case;

use std::sync::Arc;

use anyhow::Result;

pub use client::{Client, Outgoing};
pub use route::Route;
pub use server::{bind, serve};

use crate::home::Home;
use crate::ledger::{Ledger, ProxySlot};
use crate::originals::Originals;
use crate::settings::LiveConfig;

/// Why Bursar answers a request itself.
type Problem = (crate::dialect::Fault, String);

/// All that requests share.
pub struct Proxy {
    home: Home,
    config: Arc<LiveConfig>,
    ledger: Arc<Ledger>,
    owner: ProxySlot,
    originals: Originals,
    client: Client,
    redactions: secrets::Redactions,
    indexer: crate::retrieval::Indexer,
    conversations: conversations::Conversations,
    learned: learned::Learned,
    gate: admission::Gate,
    books: bookkeeper::Bookkeeper,
    limits: limits::Limits,
    pauses: pauses::Pauses,
    upkeep: upkeep::Upkeep,
    /// Agents' requests, and our own, that are under way.
    requests: activity::Activity,
    side_calls: activity::Activity,
}

impl Proxy {
    /// Must be called within the runtime.
    pub fn start(home: Home, config: Arc<LiveConfig>, ledger: Arc<Ledger>) -> Result<Arc<Self>> {
        let owner = ledger.take_slot(&home)?;
        let (books, entries) = bookkeeper::Bookkeeper::new();
        let proxy = Arc::new(Self {
            originals: Originals::new(&home),
            client: Client::new(&config.get().settings.network)?,
            conversations: Default::default(),
            learned: learned::Learned::load(&ledger)?,
            indexer: Default::default(),
            redactions: Default::default(),
            gate: Default::default(),
            limits: Default::default(),
            pauses: Default::default(),
            upkeep: Default::default(),
            requests: Default::default(),
            side_calls: Default::default(),
            home,
            config,
            ledger,
            owner,
            books,
        });
        // Without these, a later fault of the ledger would let calls and secrets through.
        proxy.note_budgets()?;
        proxy.redactions.catch_up(&proxy.ledger)?;
        bookkeeper::start(proxy.clone(), entries)?;
        Ok(proxy)
    }
}
