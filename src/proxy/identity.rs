//! Decides whose request this is: the path first, then the agent's own words, then its process.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::Proxy;
use super::receive::Received;
use crate::agents::{self, Process, Project};
use crate::json::Value;
use crate::ledger::Caller;
use crate::transcript::Transcript;

/// The client's end of one connection.
pub struct Peer {
    ports: (u16, u16),
    process: OnceLock<Option<Process>>,
}

impl Peer {
    pub fn new(client_port: u16, server_port: u16) -> Self {
        Self { ports: (client_port, server_port), process: OnceLock::new() }
    }

    /// Blocks the first time, which must be while the connection is open.
    pub fn process(&self) -> Option<&Process> {
        self.process.get_or_init(|| Process::behind(self.ports.0, self.ports.1)).as_ref()
    }
}

pub struct Identity {
    /// Its session is empty until the conversation is known, if nothing else names one.
    pub caller: Caller,
    /// The session as the agent itself knows it, which lasts through a resume under another name.
    pub thread: Option<String>,
    /// Conversations in different scopes share nothing.
    pub scope: String,
    /// The checkout that the agent works in.
    pub root: Option<PathBuf>,
}

impl Proxy {
    pub(super) fn identify(
        &self,
        received: &Received,
        root: Value,
        transcript: Option<&Transcript>,
    ) -> Identity {
        let Received { route, peer, config, outgoing, .. } = received;
        let clues = agents::recognise(&outgoing.headers, root, transcript);
        let likely = clues.agent.or(clues.perhaps);
        // Only a known agent's folder is its project: any other program may serve many.
        let process =
            || likely.and_then(|agent| peer.process().filter(|process| process.is(agent)));
        let session =
            route.session.clone().or(clues.session.clone()).or_else(|| Some(process()?.session()));
        let thread = clues.session.or(session.clone());
        let of_session = || self.ledger.project_of(thread.as_ref()?).ok()?;
        let project_in = |folder: &PathBuf| Project::of(folder, &config.settings.projects);
        let stated = clues.folder.as_ref().and_then(project_in);
        let found = stated.clone().or_else(|| project_in(process()?.folder.as_ref()?));
        let project = route
            .project
            .clone()
            .or(stated.map(|project| project.name))
            .or_else(of_session)
            .or(found.clone().map(|project| project.name));
        let scope = match (&route.project, &found) {
            (Some(name), _) => format!("p:{name}"),
            (None, Some(project)) => format!("d:{}", project.root.display()),
            (None, None) => String::new(),
        };
        let agent = clues.agent.or_else(|| process().and(likely));
        let is_login = route.upstream == "chatgpt"
            || received.address.host() == "chatgpt.com"
            || route.rest.starts_with("/v1internal");
        let caller = Caller {
            project: project.unwrap_or_default(),
            session: session.unwrap_or_default(),
            subagent: clues.subagent.unwrap_or_default(),
            agent: agent.map_or(clues.client, |agent| agent.name().to_owned()),
            subscription: clues.subscription || is_login,
            held_out: None,
        };
        Identity { caller, thread, scope, root: found.map(|project| project.root) }
    }
}
