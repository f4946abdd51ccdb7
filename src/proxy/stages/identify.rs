//! Decides whose request this is: the path first, then the agent's own words, then its process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agents::{self, Project};
use crate::home::Home;
use crate::ledger::Caller;
use crate::proxy::request::{Identity, Parsed, Received};
use crate::proxy::state::conversations::Conversations;
use crate::proxy::team::ProjectNames;
use crate::settings::{self, LiveConfig, Repository};

pub fn run(
    home: &Home,
    live_config: &LiveConfig,
    conversations: &Conversations,
    project_names: &ProjectNames,
    parsed: &Parsed,
) -> Identity {
    let Received { route, peer, config, outgoing, .. } = &**parsed.received;
    let clues = agents::recognise(&outgoing.headers, parsed.root, parsed.transcript.as_ref());
    let likely_agent = clues.agent.or(clues.possible_agent);
    // Looked for only when needed, as that is slow. Only a known agent's folder is its project: any
    // other program may serve many.
    let process = || {
        let agent = likely_agent?;
        peer.process().filter(|process| process.is(agent))
    };

    let folder_of_run =
        route.session.as_ref().and_then(|name| home.folder_of_run(name).read_link().ok());
    let run = route.session.clone().filter(|_| folder_of_run.is_some());
    // A run's name stands in only for an agent that has no session of its own to resume.
    let own_session_in_run =
        clues.session.clone().filter(|_| run.is_some() && clues.agent.is_some());
    let named_session = own_session_in_run.or(route.session.clone()).or(clues.session.clone());
    let session = named_session.or_else(|| Some(process()?.session()));
    let agent_session = clues.session.or(session.clone());

    let project_in = |folder: &Path| Project::of(folder, &config.settings.projects);
    let stated = clues.folder.as_deref().and_then(project_in);
    let of_process = || project_in(process()?.folder.as_ref()?);
    let of_run = folder_of_run.as_deref().and_then(project_in);
    let checkout = stated.clone().or_else(of_process).or(of_run.clone());
    let project_of_session = || conversations.project_of(agent_session.as_ref()?);
    let project = (route.project.clone())
        .or(stated.map(|project| project.name))
        .or_else(project_of_session)
        .or(checkout.clone().map(|project| project.name));
    let scope = match (&route.project, &checkout) {
        (Some(name), _) => format!("p:{name}"),
        (None, Some(checkout)) => format!("d:{}", checkout.root.display()),
        (None, None) => String::new(),
    };

    let cap = run.as_ref().and_then(|run| settings::cap_of_run(home, run));
    let agent = clues.agent.or_else(|| process().and(likely_agent));
    let project = project.unwrap_or_default();
    let in_team = |_| project_names.in_team(&project, checkout.iter().chain(&of_run));
    let team_project = config.membership.as_ref().map(in_team);
    let caller = Caller {
        project,
        session: session.unwrap_or_default(),
        subagent: clues.subagent.unwrap_or_default(),
        agent: agent.map_or(clues.client, |agent| agent.name().to_owned()),
        branch: checkout
            .as_ref()
            .map(|checkout| agents::branch_in(&checkout.root))
            .unwrap_or_default(),
        run: run.unwrap_or_default(),
        subscription: clues.subscription || goes_to_login_backend(parsed.received),
        held_out: None,
        team_project,
    };
    let checkout = checkout.map(|checkout| checkout.root);
    let repository = checkout.as_ref().map(|checkout| live_config.repository(checkout));
    let limiting_repositories =
        limiting(live_config, checkout.clone().zip(repository.clone()), of_run);
    Identity {
        caller,
        agent_session,
        agent,
        scope,
        checkout,
        repository,
        limiting_repositories,
        cap,
    }
}

/// An agent does not leave its run's budgets behind by moving to another folder.
fn limiting(
    live_config: &LiveConfig,
    of_checkout: Option<(PathBuf, Arc<Repository>)>,
    of_run: Option<Project>,
) -> Vec<(PathBuf, Arc<Repository>)> {
    let mut all = Vec::from_iter(of_checkout);
    if let Some(Project { root, .. }) = of_run
        && all.iter().all(|(known, _)| *known != root)
    {
        let repository = live_config.repository(&root);
        all.push((root, repository));
    }
    all.retain(|(_, repository)| repository.has_budgets() || repository.hides_budgets);
    all
}

/// ChatGPT's backend and Google's Code Assist serve only subscriptions.
fn goes_to_login_backend(received: &Received) -> bool {
    let is_chatgpt =
        received.route.upstream == "chatgpt" || received.address.host() == "chatgpt.com";
    is_chatgpt || received.route.rest.starts_with("/v1internal")
}
