//! Codex. A project's own settings cannot choose its provider.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::dotenv::{self, Library};
use super::egress::{self, Egress, ProxyOrder};
use super::files::{Layers, read_json, read_toml, set};
use super::types::{Routing, Surroundings, Target};
use super::variables::Variables;
use super::{clouds, flags};

pub const OPENAI: &str = "openai";
pub const OVERRIDE_FLAGS: [&str; 2] = ["-c", "--config"];
const SYSTEM_FILE: &str = "/etc/codex/config.toml";
const MANAGED_FILE: &str = "/etc/codex/managed_config.toml";
const USUAL_CHATGPT_URL: &str = "https://chatgpt.com/backend-api";
/// With these, its calls go to a local model or are made elsewhere.
const UNSUPPORTED_FLAGS: [&str; 3] = ["--oss", "--remote", "--cloud"];

pub fn config_folder(surroundings: &Surroundings) -> PathBuf {
    surroundings.folder_named("CODEX_HOME", ".codex")
}

/// The setting that holds a provider's base URL.
pub fn url_key(provider: &str) -> Vec<&str> {
    if provider == OPENAI {
        vec!["openai_base_url"]
    } else {
        vec!["model_providers", provider, "base_url"]
    }
}

pub fn read(surroundings: &Surroundings) -> Result<Routing> {
    let layers = layers(surroundings)?;
    let provider = layers.text(&["model_provider"]).map_or(OPENAI, |(name, _)| name);
    let settings = layers.merged();
    let aws = &settings["model_providers"][provider]["aws"];
    let variables = variables(surroundings, aws)?;
    let mut egress = Egress::of(&variables, &ProxyOrder::UPPER_CASE);
    if aws["profile"].is_string() {
        egress = egress.with_aws_profile_first(&variables);
    } else if provider.starts_with("amazon-bedrock") || aws.is_object() {
        egress = egress.with_aws(&variables);
    }
    let mut routing = Routing { variables, settings, egress, ..Routing::default() };

    let gateway = layers.text(&url_key(provider));
    if let Some(cause) = obstacle(surroundings, &routing, provider, gateway) {
        routing.bypasses.push(format!("Codex's calls go past Bursar, as {cause}."));
        return Ok(routing);
    }
    check_proxy(&routing)?;
    let table = &routing.settings["model_providers"][provider];
    let may_use_login = provider == OPENAI || table["requires_openai_auth"] == true;
    routing.is_on_login = may_use_login && uses_login(surroundings, &routing)?;
    let target = match gateway {
        Some((url, origin)) => Target::gateway(url, origin),
        None => usual_target(provider, &routing)?,
    };
    routing.add(provider, target);
    Ok(routing)
}

fn layers(surroundings: &Surroundings) -> Result<Layers> {
    let options = &surroundings.options;
    let folder = config_folder(surroundings);
    let mut layers = Layers::default();
    layers.read(Path::new(SYSTEM_FILE), read_toml)?;
    if !flags::has(options, &["--ignore-user-config"]) {
        layers.read(&folder.join("config.toml"), read_toml)?;
    }
    let by_flag = flags::last(options, &["-p", "--profile"]);
    // Older versions keep their profiles in the main file.
    let settings = layers.merged();
    if let Some(name) = by_flag.or(settings["profile"].as_str()) {
        layers.push(&format!("Codex's profile {name}"), settings["profiles"][name].clone());
    }
    if let Some(name) = by_flag {
        layers.read(&folder.join(format!("{name}.config.toml")), read_toml)?;
    }
    layers.push("-c", overrides(options));
    layers.read(Path::new(MANAGED_FILE), read_toml)?;
    Ok(layers)
}

/// Each is `KEY=VALUE`. A value that is not TOML counts as a string.
fn overrides(options: &[String]) -> Value {
    let mut settings = Value::Null;
    for given in flags::values(options, &OVERRIDE_FLAGS) {
        let (key, text) = given.value.split_once('=').unwrap_or_default();
        let value = match toml::from_str::<Value>(&format!("value = {text}")) {
            Ok(mut parsed) => parsed["value"].take(),
            Err(_) => text.trim().trim_matches(['"', '\'']).into(),
        };
        set(&mut settings, &Vec::from_iter(key.trim().split('.')), value);
    }
    settings
}

/// `aws` is the provider's table of that name.
fn variables(surroundings: &Surroundings, aws: &Value) -> Result<Variables> {
    let mut variables = surroundings.environment.clone();
    let file = config_folder(surroundings).join(".env");
    for (name, value) in dotenv::read(&file, Library::Rust, &variables)? {
        if !name.to_uppercase().starts_with("CODEX_") {
            variables.set(&name, &value, &file.display().to_string());
        }
    }
    if let Some(region) = aws["region"].as_str() {
        variables.set("AWS_REGION", region, "aws.region");
    }
    if let Some(profile) = aws["profile"].as_str() {
        variables.set("AWS_PROFILE", profile, "aws.profile");
    }
    Ok(variables)
}

fn obstacle(
    surroundings: &Surroundings,
    routing: &Routing,
    provider: &str,
    gateway: Option<(&str, &str)>,
) -> Option<String> {
    let table = &routing.settings["model_providers"][provider];
    let has_known_url = provider == OPENAI || provider.starts_with("amazon-bedrock");
    let is_users_own = table["name"].is_string() && provider != "gcp";
    let is_given = |flag: &&str| flags::has(&surroundings.options, &[flag]);
    if let Some(flag) = UNSUPPORTED_FLAGS.into_iter().find(is_given) {
        Some(format!("it is started with {flag}"))
    } else if gateway.is_some_and(|(_, origin)| origin == MANAGED_FILE) {
        Some(format!("{MANAGED_FILE} fixes its base URL"))
    } else if !table["aws"]["credential_export"].is_null() {
        Some("Bursar cannot sign with the keys from aws.credential_export".into())
    } else if gateway.is_none() && !has_known_url && !is_users_own {
        Some(format!(
            "its provider {provider} names no URL. Set model_providers.{provider}.base_url"
        ))
    } else {
        None
    }
}

fn check_proxy(Routing { variables, settings, .. }: &Routing) -> Result<()> {
    let order = &ProxyOrder::UPPER_CASE;
    let asks_system = settings["respect_system_proxy"] == true
        || settings["features"]["respect_system_proxy"] == true;
    if cfg!(target_os = "macos") && asks_system && variables.first_of(order.https).is_none() {
        bail!(
            "Codex takes its proxy from the system's settings, which Bursar cannot; set HTTPS_PROXY"
        );
    }
    if variables.is_from_settings("NO_PROXY") {
        egress::check_loopback_is_exempt(variables, "NO_PROXY", order)?;
    }
    Ok(())
}

fn usual_target(provider: &str, routing: &Routing) -> Result<Target> {
    let chatgpt_url = routing.settings["chatgpt_base_url"].as_str().unwrap_or(USUAL_CHATGPT_URL);
    match provider {
        "amazon-bedrock" => clouds::at_aws("mantle", "/openai/v1", &routing.variables),
        "amazon-bedrock-runtime" => clouds::at_aws("bedrock", "/openai/v1", &routing.variables),
        _ if !routing.is_on_login => Ok(Target::upstream("openai", "/v1")),
        _ if chatgpt_url.trim_end_matches('/') == USUAL_CHATGPT_URL => {
            Ok(Target::upstream("chatgpt", ""))
        }
        _ => bail!(
            "the server in Codex's chatgpt_base_url may send a login's calls anywhere; name their URL as openai_base_url"
        ),
    }
}

fn uses_login(surroundings: &Surroundings, routing: &Routing) -> Result<bool> {
    if routing.variables.get("CODEX_API_KEY").is_some() {
        return Ok(false);
    }
    let store = routing.settings["cli_auth_credentials_store"].as_str();
    if matches!(store, Some("keyring" | "auto")) {
        let (output, remarks) = surroundings.ask(&["login", "status"]).context(
            "cannot tell whether Codex has a login or a key, as `codex login status` fails; log in",
        )?;
        return Ok((output + &remarks).contains("ChatGPT"));
    }
    let stored = read_json(&config_folder(surroundings).join("auth.json")).unwrap_or_default();
    let has_stored_key = stored["OPENAI_API_KEY"].is_string() && stored["auth_mode"] != "chatgpt";
    let may_log_in =
        stored["tokens"].is_object() || routing.variables.get("OPENAI_API_KEY").is_none();
    Ok(may_log_in && !has_stored_key)
}
