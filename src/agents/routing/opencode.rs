//! opencode, which may use several providers in one session. Each has a base URL of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::egress::{Egress, ProxyOrder};
use super::files::{Layers, read_json, read_text};
use super::types::{Routing, Surroundings, Target, user_home};
use super::variables::Variables;
use super::{clouds, flags};

pub const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
pub const FILE_NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const BEDROCK: &str = "amazon-bedrock";
const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/opencode"
} else {
    "/etc/opencode"
};

/// The providers whose usual URL we know, each with the variable in which its SDK takes another.
const KNOWN: [(&str, Target, Option<&str>); 6] = [
    ("anthropic", Target::upstream("anthropic", "/v1"), Some("ANTHROPIC_BASE_URL")),
    ("openai", Target::upstream("openai", "/v1"), Some("OPENAI_BASE_URL")),
    ("google", Target::upstream("gemini", "/v1beta"), None),
    ("openrouter", Target::upstream("openrouter", "/v1"), None),
    ("deepseek", Target::upstream("deepseek", ""), None),
    (BEDROCK, Target::upstream("bedrock", ""), Some("AWS_ENDPOINT_URL_BEDROCK_RUNTIME")),
];

pub fn config_folder(surroundings: &Surroundings) -> PathBuf {
    surroundings.folder_named("XDG_CONFIG_HOME", ".config").join("opencode")
}

fn data_folder(surroundings: &Surroundings) -> PathBuf {
    surroundings.folder_named("XDG_DATA_HOME", ".local/share").join("opencode")
}

/// The setting that holds a provider's base URL.
pub fn url_key(provider: &str) -> [&str; 4] {
    ["provider", provider, "options", if provider == BEDROCK { "endpoint" } else { "baseURL" }]
}

pub fn inline_settings(environment: &Variables) -> Result<Value> {
    let Some(text) = environment.get(INLINE) else { return Ok(Value::Null) };
    json5::from_str(text).ok().with_context(|| format!("{INLINE} is not JSON"))
}

pub fn read(surroundings: &Surroundings) -> Result<Routing> {
    let logins = read_json(&data_folder(surroundings).join("auth.json")).unwrap_or_default();
    let layers = layers(surroundings, &logins)?;
    let settings = layers.merged();
    let variables = variables(surroundings, &settings);
    let mut egress = Egress::of(&variables, &ProxyOrder::LOWER_CASE);
    let in_use = providers_in_use(surroundings, &settings, &logins);
    if in_use.contains(BEDROCK) {
        egress = egress.with_aws_profile_first(&variables);
    }
    let mut routing = Routing { variables, settings, egress, ..Routing::default() };
    if flags::has(&surroundings.options, &["attach", "--attach"]) {
        routing.bypasses.push("opencode attaches to a server, whose calls go past Bursar.".into());
        return Ok(routing);
    }

    let mut providers = in_use.clone();
    providers
        .extend(KNOWN.iter().map(|(name, ..)| name.to_string()).filter(|name| name != BEDROCK));
    providers.extend(keys(&routing.settings["provider"]));
    for name in providers {
        match target(&name, &layers, &routing, &logins[&name]) {
            Ok(target) => routing.add(&name, target),
            Err(cause) if in_use.contains(&name) => routing
                .bypasses
                .push(format!("opencode's provider {name} goes past Bursar, as {cause}.")),
            Err(_) => {}
        }
    }
    Ok(routing)
}

fn keys(object: &Value) -> impl Iterator<Item = String> {
    object.as_object().into_iter().flat_map(|members| members.keys().cloned())
}

fn layers(surroundings: &Surroundings, logins: &Value) -> Result<Layers> {
    let environment = &surroundings.environment;
    let read = |path: &Path| Ok(substituted(read_json(path)?, path.parent(), environment));
    let mut layers = Layers::default();
    for file in files(surroundings) {
        layers.read(&file, read)?;
    }
    layers.push(INLINE, substituted(inline_settings(environment)?, None, environment));
    let has_server = keys(logins).any(|name| logins[name]["type"] == "wellknown");
    if has_server || has_organisation(surroundings) {
        layers.push("opencode's remote settings", ask_for_settings(surroundings)?);
    }
    for name in FILE_NAMES {
        layers.read(&Path::new(MANAGED_FOLDER).join(name), read)?;
    }
    Ok(layers)
}

/// The one that counts most comes last.
fn files(surroundings: &Surroundings) -> Vec<PathBuf> {
    let environment = &surroundings.environment;
    let in_folder = |folder: &Path| FILE_NAMES.map(|name| folder.join(name));
    let top = surroundings.checkout().unwrap_or(Path::new("/"));
    let here = surroundings.folder.as_ref();
    let here = here.filter(|_| !environment.is_on("OPENCODE_DISABLE_PROJECT_CONFIG"));
    let upwards = here.into_iter().flat_map(|here| here.ancestors());
    let project: Vec<&Path> = upwards.take_while(|folder| folder.starts_with(top)).collect();

    let mut files = vec![config_folder(surroundings).join("config.json")];
    files.extend(in_folder(&config_folder(surroundings)));
    files.extend(environment.get("OPENCODE_CONFIG").map(PathBuf::from));
    files.extend(project.iter().rev().flat_map(|folder| in_folder(folder)));
    // These it reads from the inside out.
    files.extend(project.iter().flat_map(|folder| in_folder(&folder.join(".opencode"))));
    files.extend(in_folder(&user_home().join(".opencode")));
    files.extend(
        environment
            .get("OPENCODE_CONFIG_DIR")
            .into_iter()
            .flat_map(|folder| in_folder(folder.as_ref())),
    );
    files
}

/// Fills in `{env:NAME}` and `{file:PATH}`. A relative path starts at `folder`.
fn substituted(mut settings: Value, folder: Option<&Path>, environment: &Variables) -> Value {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{(env|file):([^}]+)\}").expect("valid pattern"));
    let replacement = |reference: &Captures| {
        let (_, [kind, name]) = reference.extract();
        if kind == "env" {
            return environment.get(name).unwrap_or_default().to_owned();
        }
        let path = match name.strip_prefix("~/") {
            Some(rest) => user_home().join(rest),
            None => folder.unwrap_or(Path::new("")).join(name),
        };
        read_text(&path).unwrap_or_default().trim().to_owned()
    };
    match &mut settings {
        Value::String(text) => *text = REFERENCE.replace_all(text, replacement).into_owned(),
        Value::Object(members) => {
            for member in members.values_mut() {
                *member = substituted(member.take(), folder, environment);
            }
        }
        _ => {}
    }
    settings
}

fn has_organisation(surroundings: &Surroundings) -> bool {
    let name = surroundings.environment.get("OPENCODE_DB").unwrap_or("opencode.db");
    let path = data_folder(surroundings).join(name);
    let sql = "SELECT 1 FROM account_state WHERE active_org_id IS NOT NULL";
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    database.and_then(|database| database.query_row(sql, [], |_| Ok(()))).is_ok()
}

fn ask_for_settings(surroundings: &Surroundings) -> Result<Value> {
    let printed = surroundings.ask(&["debug", "config"]);
    printed.and_then(|(output, _)| serde_json::from_str(&output).ok()).context(
        "opencode takes settings from a server, which may name a gateway, and `opencode debug config` does not show them; mend that first",
    )
}

fn variables(surroundings: &Surroundings, settings: &Value) -> Variables {
    let mut variables = surroundings.environment.clone();
    for (option, name) in [("region", "AWS_REGION"), ("profile", "AWS_PROFILE")] {
        if let Some(value) = settings["provider"][BEDROCK]["options"][option].as_str() {
            variables.set(name, value, "opencode's settings");
        }
    }
    variables
}

/// Those of the models that are chosen. If none is, it may take any that it is logged in to.
fn providers_in_use(
    surroundings: &Surroundings,
    settings: &Value,
    logins: &Value,
) -> BTreeSet<String> {
    let provider_of = |model: &str| model.split('/').next().unwrap_or_default().to_owned();
    let chosen =
        flags::last(&surroundings.options, &["-m", "--model"]).or(settings["model"].as_str());
    let agents = settings["agent"].as_object().into_iter().flat_map(|agents| agents.values());
    let others = agents.map(|agent| &agent["model"]).chain([&settings["small_model"]]);
    let mut providers = BTreeSet::from_iter(others.filter_map(Value::as_str).map(provider_of));
    if let Some(model) = chosen {
        providers.insert(provider_of(model));
        return providers;
    }
    let state = surroundings.folder_named("XDG_STATE_HOME", ".local/state");
    let history = read_json(&state.join("opencode/model.json")).unwrap_or_default();
    match history["recent"][0]["providerID"].as_str() {
        Some(latest) => providers.extend([latest.to_owned()]),
        None => providers.extend(keys(logins).filter(|name| logins[name]["type"] != "wellknown")),
    }
    providers
}

/// The error says why that provider cannot go through Bursar.
fn target(name: &str, layers: &Layers, routing: &Routing, login: &Value) -> Result<Target, String> {
    let named = layers
        .text(&url_key(name))
        .or(layers.text(&["provider", name, "options", "baseURL"]))
        .or(layers.text(&["provider", name, "api"]));
    let models = &routing.settings["provider"][name]["models"];
    let has_url_per_model = keys(models).any(|model| models[model]["provider"]["api"].is_string());
    if login["type"] == "oauth" && name != "anthropic" {
        return Err("its login has a server of its own".into());
    }
    if has_url_per_model && layers.text(&url_key(name)).is_none() {
        return Err("its models name URLs of their own".into());
    }
    match named {
        Some((_, origin)) if origin.starts_with(MANAGED_FOLDER) => {
            return Err(format!("{origin} fixes its URL"));
        }
        Some((url, _)) if url.contains(['?', '{', '@']) || !url.trim().starts_with("http") => {
            return Err("its URL is no plain one".into());
        }
        Some((url, origin)) => return Ok(Target::gateway(url, origin)),
        None => {}
    }
    let Some((_, usual, variable)) = KNOWN.into_iter().find(|(known, ..)| *known == name) else {
        return Err(format!("Bursar does not know its URL. Set {}", url_key(name).join(".")));
    };
    match variable.and_then(|variable| routing.gateway_in(variable)) {
        Some(gateway) => Ok(gateway),
        None if name == BEDROCK => {
            clouds::at_aws("bedrock", "", &routing.variables).map_err(|error| error.to_string())
        }
        None => Ok(usual),
    }
}
