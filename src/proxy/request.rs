//! An agent's request, as the first stages hand it on.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;

use super::cloud::regions;
use super::cloud::signer::Signer;
use super::net::client::Outgoing;
use super::net::headers;
use super::net::limits::Claim;
use super::net::peer::Peer;
use super::net::route::Route;
use crate::agents::Agent;
use crate::budget::Budget;
use crate::dialect::{Dialect, Endpoint};
use crate::json::Value;
use crate::ledger::Caller;
use crate::settings::{Address, Config, Repository};
use crate::transcript::Transcript;

#[derive(Clone)]
pub struct Received {
    /// The settings as they were when it arrived.
    pub config: Arc<Config>,
    pub route: Route,
    pub address: Address,
    pub endpoint: Endpoint,
    pub peer: Arc<Peer>,
    /// The request as it would go up untouched.
    pub outgoing: Outgoing,
    /// Present if the agent's AWS signature has been taken off.
    pub signer: Option<Signer>,
    /// Its body, decompressed if that is possible.
    pub body: Bytes,
    /// Its secrets have been replaced.
    pub is_clean: bool,
    /// It comes from `bursar verify`.
    pub is_probe: bool,
    /// Its part of the memory that requests may take.
    pub _claim: Arc<Claim>,
}

impl Received {
    /// Whether a signature covers the body, which therefore cannot change.
    pub fn is_signed(&self) -> bool {
        headers::signs_body(&self.outgoing.headers)
    }

    /// Whether its endpoint charges the regional rate for that model.
    pub fn is_regional(&self, model: &str) -> bool {
        regions::charges_more(&self.route, &self.address, self.outgoing.uri.path(), model)
    }

    pub fn only_counts_tokens(&self) -> bool {
        matches!(self.endpoint, Endpoint::Count(_))
    }
}

pub struct Parsed<'a> {
    pub received: &'a Arc<Received>,
    /// Absent unless the body is a JSON object.
    pub root: Value<'a>,
    /// Present if, besides, the path tells a dialect.
    pub transcript: Option<Transcript<'a>>,
    pub model: Option<String>,
}

impl Parsed<'_> {
    pub fn readable(&self) -> Option<Readable<'_>> {
        let dialect = self.received.endpoint.dialect()?;
        let transcript = self.transcript.as_ref()?;
        Some(Readable { received: self.received, dialect, root: self.root, transcript })
    }
}

/// A request whose prompt could be read, and so can be planned.
#[derive(Clone, Copy)]
pub struct Readable<'a> {
    pub received: &'a Received,
    pub dialect: Dialect,
    pub root: Value<'a>,
    pub transcript: &'a Transcript<'a>,
}

pub struct Identity {
    /// Its session is empty until the conversation is known, if nothing else names one.
    pub caller: Caller,
    /// The session as the agent itself knows it, which lasts through a resume under another name.
    pub agent_session: Option<String>,
    /// One of the agents that we know by name.
    pub agent: Option<Agent>,
    /// The project or folder. Conversations in different ones share nothing but a common history.
    pub scope: String,
    /// The checkout that the agent works in, and its `.bursar.toml`.
    pub checkout: Option<PathBuf>,
    pub repository: Option<Arc<Repository>>,
    /// The `.bursar.toml` files that have or may have budgets, each with its checkout's root: of that
    /// checkout, and of the one that its run began in.
    pub limiting_repositories: Vec<(PathBuf, Arc<Repository>)>,
    /// From `bursar run --budget`.
    pub cap: Option<Budget>,
}
