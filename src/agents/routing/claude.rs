//! Claude Code. The `env` of its settings beats the environment.

use std::io::IsTerminal;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::egress::{self, Egress, ProxyOrder};
use super::files::{Layers, read_json, read_text, unreadable};
use super::types::{FOUNDRY_RESOURCE, FOUNDRY_URL, Routing, Surroundings, Target, user_home};
use super::variables::Variables;
use super::{clouds, flags};
use crate::agents::project::main_checkout;

pub const BASE_URL: &str = "ANTHROPIC_BASE_URL";
/// With it, settings files choose no route.
pub const MANAGED_BY_HOST: &str = "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST";
const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};
/// With none of these it is on a login.
const KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const UNSUPPORTED_SWITCHES: [&str; 3] = [
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_GATEWAY",
];
const UNSUPPORTED_TRANSPORTS: [&str; 2] = ["ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_CLIENT_CERT"];
const PROXIES: &[&str] = &["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"];
const PROXY_ORDER: ProxyOrder =
    ProxyOrder { https: PROXIES, http: PROXIES, ..ProxyOrder::LOWER_CASE };

pub fn config_folder(surroundings: &Surroundings) -> PathBuf {
    surroundings.folder_named("CLAUDE_CONFIG_DIR", ".claude")
}

pub fn read(surroundings: &Surroundings) -> Result<Routing> {
    let mut layers = users_layers(surroundings)?;
    let managed = managed_files(surroundings);
    for file in &managed {
        layers.read(file, read_settings)?;
    }
    let variables = in_effect(&surroundings.environment, &layers);
    let egress = Egress::of(&variables, &PROXY_ORDER);
    let mut routing =
        Routing { settings: layers.merged(), variables, egress, ..Routing::default() };
    if let Some(obstacle) = obstacle(&routing) {
        routing.bypasses.push(obstacle);
        return Ok(routing);
    }
    add_base_urls(&mut routing)?;
    leave_managed_alone(&mut routing, &managed)?;
    Ok(routing)
}

fn users_layers(surroundings: &Surroundings) -> Result<Layers> {
    let sources = flags::last(&surroundings.options, &["--setting-sources"]);
    let is_restricted = flags::has(&surroundings.options, &["--restricted"]);
    let reads = |source: &str| !is_restricted && sources.is_none_or(|list| list.contains(source));
    let state_file = surroundings.folder_named("CLAUDE_CONFIG_DIR", "").join(".claude.json");
    // It is rewritten all the time, and restored if it is damaged.
    let state: Value = serde_json::from_str(&read_text(&state_file)?).unwrap_or_default();

    let mut layers = Layers::default();
    layers.push(&state_file.display().to_string(), serde_json::json!({"env": state["env"]}));
    if reads("user") {
        layers.read(&config_folder(surroundings).join("settings.json"), read_settings)?;
    }
    for (source, file) in project_files(surroundings) {
        if reads(source) {
            check_trust(surroundings, &state, &file)?;
            layers.read(&file, read_settings)?;
        }
    }
    layers.push("--settings", given_settings(&surroundings.options)?.0);
    Ok(layers)
}

/// The local settings of the main checkout count in all its folders and worktrees.
fn project_files(surroundings: &Surroundings) -> Vec<(&'static str, PathBuf)> {
    const LOCAL: &str = ".claude/settings.local.json";
    let Some(folder) = &surroundings.folder else { return Vec::new() };
    let mut files =
        vec![("project", folder.join(".claude/settings.json")), ("local", folder.join(LOCAL))];
    if let Some(checkout) = surroundings.checkout() {
        files.push(("local", main_checkout(checkout).unwrap_or(checkout.to_owned()).join(LOCAL)));
    }
    files
}

/// Bursar would make a repository's route count before the user is asked to trust it.
fn check_trust(surroundings: &Surroundings, state: &Value, file: &Path) -> Result<()> {
    let is_headless = flags::has(&surroundings.options, &["-p", "--print"]);
    let will_ask = std::io::stdin().is_terminal() && !is_headless;
    let was_accepted = |folder: &Path| {
        state["projects"][&*folder.to_string_lossy()]["hasTrustDialogAccepted"] == true
    };
    let main = surroundings.checkout().and_then(main_checkout);
    let here = surroundings.folder.iter().flat_map(|folder| folder.ancestors());
    let is_users_own = file.starts_with(user_home().join(".claude"));
    let is_trusted = is_users_own || here.chain(main.as_deref()).any(was_accepted);
    if will_ask && !is_trusted && mentions_routing(&read_text(file)?) {
        bail!(
            "{} may choose where calls go, and Claude Code has yet to ask whether you trust it; start `claude` here once without Bursar",
            file.display()
        );
    }
    Ok(())
}

fn managed_files(surroundings: &Surroundings) -> Vec<PathBuf> {
    let folder = Path::new(MANAGED_FOLDER);
    let parts = std::fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten();
    let mut files: Vec<PathBuf> = parts.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    files.insert(0, folder.join("managed-settings.json"));
    files.push(config_folder(surroundings).join("remote-settings.json"));
    files
}

/// Claude Code passes over a file that is not strict JSON, which its user cannot have meant.
fn read_settings(path: &Path) -> Result<Value> {
    let text = read_text(path)?;
    match serde_json::from_str(&text) {
        Ok(settings) => Ok(settings),
        Err(error) if mentions_routing(&text) => {
            Err(unreadable(path, &format!("it is not plain JSON ({error})")))
        }
        Err(_) => Ok(Value::Null),
    }
}

pub fn check_is_plain_json(path: &Path) -> Result<()> {
    let text = read_text(path)?;
    match serde_json::from_str::<Value>(&text) {
        Err(error) if !text.trim().is_empty() => {
            bail!(
                "Claude Code does not load {}, as it is not plain JSON ({error}); mend that file",
                path.display()
            )
        }
        _ => Ok(()),
    }
}

fn chooses_route(name: &str) -> bool {
    name.contains("_BASE_URL")
        || name.contains("CLAUDE_CODE_USE_")
        || name.contains(FOUNDRY_RESOURCE)
}

fn mentions_routing(text: &str) -> bool {
    let upper = text.to_uppercase();
    chooses_route(&upper) || upper.contains("_PROXY") || text.contains("\"AWS_")
}

/// The content of the user's own `--settings`, which is JSON or a file, and the words that it takes.
pub fn given_settings(options: &[String]) -> Result<(Value, Vec<Range<usize>>)> {
    let given = flags::values(options, &["--settings"]);
    let Some(value) = given.last().map(|given| given.value) else { return Ok(Default::default()) };
    let settings = if value.trim_start().starts_with('{') {
        json5::from_str(value).ok().context("--settings is not valid JSON")?
    } else {
        let is_file = Path::new(value).is_file();
        ensure!(is_file, "--settings needs JSON or a file, and {value:?} is neither");
        read_json(Path::new(value))?
    };
    Ok((settings, given.into_iter().map(|given| given.words).collect()))
}

fn in_effect(environment: &Variables, layers: &Layers) -> Variables {
    let mut variables = environment.clone();
    let host_routes = environment.is_on(MANAGED_BY_HOST);
    for (origin, settings) in layers.iter() {
        for (name, value) in settings["env"].as_object().into_iter().flatten() {
            let is_ignored = value.is_null() || (host_routes && chooses_route(name));
            if !is_ignored {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                variables.set(name, &text, origin);
            }
        }
    }
    variables
}

/// Why none of its calls can go through Bursar.
fn obstacle(Routing { variables, settings, .. }: &Routing) -> Option<String> {
    let switch = UNSUPPORTED_SWITCHES.into_iter().find(|name| variables.is_on(name));
    let transport = UNSUPPORTED_TRANSPORTS.into_iter().find(|name| variables.get(name).is_some());
    if let Some(name) = switch.or(transport) {
        let origin = variables.origin(name);
        return Some(format!("{name} in {origin} takes Claude Code's calls past Bursar."));
    }
    if !uses_aws(variables) {
        return None;
    }
    let has_token = variables.get(clouds::BEARER_TOKEN).is_some();
    let cause = if variables.is_on("AWS_USE_FIPS_ENDPOINT") {
        "AWS_USE_FIPS_ENDPOINT is set"
    } else if has_token && variables.get("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION").is_some() {
        "a bearer token does not tell which of its two regions a call is for"
    } else if !has_token && settings["awsCredentialExport"].is_string() {
        "Bursar cannot sign with the keys from awsCredentialExport. Make that command the credential_process of an AWS profile"
    } else {
        return None;
    };
    Some(format!("Claude Code's calls to Bedrock go past Bursar, as {cause}."))
}

fn uses_aws(variables: &Variables) -> bool {
    variables.is_on("CLAUDE_CODE_USE_BEDROCK") || variables.is_on("CLAUDE_CODE_USE_MANTLE")
}

fn add_base_urls(routing: &mut Routing) -> Result<()> {
    let variables = routing.variables.clone();
    if variables.is_on("CLAUDE_CODE_USE_BEDROCK") {
        clouds::add_bedrock(routing)?;
    }
    if variables.is_on("CLAUDE_CODE_USE_MANTLE") {
        clouds::add_mantle(routing)?;
    }
    if uses_aws(&variables) {
        routing.egress = Egress::of(&variables, &PROXY_ORDER).with_aws_profile_first(&variables);
    }
    if variables.is_on("CLAUDE_CODE_USE_VERTEX") {
        clouds::add_vertex(routing);
    }
    if variables.is_on("CLAUDE_CODE_USE_FOUNDRY") {
        ensure!(
            variables.first_of(&[FOUNDRY_URL, FOUNDRY_RESOURCE]).is_some(),
            "CLAUDE_CODE_USE_FOUNDRY is on, and no resource is named; set {FOUNDRY_RESOURCE}"
        );
        clouds::add_foundry(routing);
    }
    if routing.base_urls.is_empty() {
        routing.add_variable(BASE_URL, Target::upstream("anthropic", ""));
        let has_helper = !routing.settings["apiKeyHelper"].is_null();
        routing.is_on_login = variables.first_of(&KEYS).is_none() && !has_helper;
    }
    Ok(())
}

/// Nothing that Bursar sets can beat an administrator's settings.
fn leave_managed_alone(routing: &mut Routing, managed: &[PathBuf]) -> Result<()> {
    let Routing { base_urls, bypasses, variables, .. } = routing;
    let is_managed =
        |name: &str| managed.iter().any(|file| file == Path::new(variables.origin(name)));
    base_urls.retain(|base_url| {
        let has_resource = base_url.setting == FOUNDRY_URL && is_managed(FOUNDRY_RESOURCE);
        let name = if has_resource { FOUNDRY_RESOURCE } else { &base_url.setting };
        if is_managed(name) {
            bypasses.push(format!(
                "the managed settings in {} fix {name}, so Claude Code's calls go past Bursar. Only their administrator can change that.",
                variables.origin(name)
            ));
        }
        !is_managed(name)
    });
    if is_managed("no_proxy") && !base_urls.is_empty() {
        egress::check_loopback_is_exempt(variables, "no_proxy", &PROXY_ORDER)?;
    }
    Ok(())
}
