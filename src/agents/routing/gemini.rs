//! Gemini CLI. The environment beats the first `.env` file that it finds, if it trusts the folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::dotenv::{self, Library};
use super::egress::{Egress, ProxyOrder};
use super::files::{Layers, read_json};
use super::flags;
use super::types::{Routing, Surroundings, Target};
use super::variables::Variables;

pub const DEFAULTS: &str = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH";
pub const LOGIN_METHOD: [&str; 3] = ["security", "auth", "selectedType"];
pub const BY_KEY: &str = "gemini-api-key";
const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const VERTEX_URL: &str = "GOOGLE_VERTEX_BASE_URL";
const SYSTEM_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else {
    "/etc/gemini-cli"
};
const PROXIES: &[&str] =
    &["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const PROXY_ORDER: ProxyOrder =
    ProxyOrder { https: PROXIES, http: PROXIES, ..ProxyOrder::UPPER_CASE };
/// All that it takes from the `.env` of a folder that it does not trust.
const TAKEN_UNTRUSTED: [&str; 2] = ["GEMINI_API_KEY", "GOOGLE_API_KEY"];

fn home(surroundings: &Surroundings) -> PathBuf {
    surroundings.folder_named("GEMINI_CLI_HOME", "")
}

pub fn config_folder(surroundings: &Surroundings) -> PathBuf {
    home(surroundings).join(".gemini")
}

fn system_file(environment: &Variables) -> PathBuf {
    let usual = || Path::new(SYSTEM_FOLDER).join("settings.json");
    environment.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH").map_or_else(usual, PathBuf::from)
}

pub fn defaults_file(environment: &Variables) -> PathBuf {
    let usual = || system_file(environment).with_file_name("system-defaults.json");
    environment.get(DEFAULTS).map_or_else(usual, PathBuf::from)
}

/// Whether it would use an API key, though no settings say so. With a base URL, some must.
pub fn lacks_login_method(routing: &Routing) -> bool {
    let uses_key = routing.base_urls.iter().any(|base_url| base_url.setting == BASE_URL);
    uses_key && routing.settings["security"]["auth"]["selectedType"].is_null()
}

pub fn read(surroundings: &Surroundings) -> Result<Routing> {
    if let Some(is_trusted) = trust(surroundings)? {
        return read_as(surroundings, is_trusted);
    }
    let trusted = read_as(surroundings, true)?;
    let untrusted = read_as(surroundings, false)?;
    let route = |routing: &Routing| {
        let names = routing.base_urls.iter().map(|base_url| base_url.setting.as_str());
        let urls =
            names.map(|name| (name.to_owned(), routing.variables.get(name).map(String::from)));
        (Vec::from_iter(urls), routing.egress.network().clone())
    };
    ensure!(
        route(&trusted) == route(&untrusted),
        "where Gemini CLI's calls go depends on whether you trust this folder; start `gemini` here once without Bursar, or pass it --skip-trust"
    );
    Ok(trusted)
}

/// `None` if the user has yet to say.
fn trust(surroundings: &Surroundings) -> Result<Option<bool>> {
    let Surroundings { folder, options, environment, .. } = surroundings;
    let Some(folder) = folder else { return Ok(Some(true)) };
    let by_variable = environment.get("GEMINI_CLI_TRUST_WORKSPACE");
    let skips = flags::has(options, &["--skip-trust"]) || by_variable == Some("true");
    if environment.is_on("GEMINI_RESTRICTED_MODE") || (by_variable == Some("false") && !skips) {
        return Ok(Some(false));
    }
    let settings = layers(surroundings, false)?.merged();
    if skips || settings["security"]["folderTrust"]["enabled"] == false {
        return Ok(Some(true));
    }
    let usual = || config_folder(surroundings).join("trustedFolders.json");
    let file = environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map_or_else(usual, PathBuf::from);
    let rules = read_json(&file)?;
    let covers_folder = |(path, level): &(&String, &Value)| {
        let named = Path::new(path);
        let covered =
            if *level == "TRUST_PARENT" { named.parent().unwrap_or(named) } else { named };
        folder.starts_with(covered.canonicalize().unwrap_or(covered.to_owned()))
    };
    let covering = rules.as_object().into_iter().flatten().filter(covers_folder);
    Ok(covering.max_by_key(|(path, _)| path.len()).map(|(_, level)| level != "DO_NOT_TRUST"))
}

fn layers(surroundings: &Surroundings, is_trusted: bool) -> Result<Layers> {
    let mut layers = Layers::default();
    layers.read(&defaults_file(&surroundings.environment), read_json)?;
    layers.read(&config_folder(surroundings).join("settings.json"), read_json)?;
    if let Some(folder) = surroundings.folder.as_ref().filter(|_| is_trusted) {
        layers.read(&folder.join(".gemini/settings.json"), read_json)?;
    }
    layers.read(&system_file(&surroundings.environment), read_json)?;
    Ok(layers)
}

fn read_as(surroundings: &Surroundings, is_trusted: bool) -> Result<Routing> {
    let settings = layers(surroundings, is_trusted)?.merged();
    let variables = variables(surroundings, &settings, is_trusted)?;
    let egress = Egress::of(&variables, &PROXY_ORDER);
    let mut routing = Routing { variables, settings, egress, ..Routing::default() };
    let bypass = match login_method(&routing).to_owned().as_str() {
        _ if runs_in_container(surroundings, &routing) => {
            "Gemini CLI's sandbox is a container, so its calls go past Bursar. Point it at `bursar serve --listen`.".to_owned()
        }
        BY_KEY | "gateway" => {
            routing.add_variable(BASE_URL, Target::upstream("gemini", ""));
            return Ok(routing);
        }
        "vertex-ai" => {
            routing.add_variable(VERTEX_URL, Target::upstream("vertex", ""));
            return Ok(routing);
        }
        login => format!(
            "Gemini CLI logs in by {login}, which goes past Bursar. Choose an API key with its /auth command."
        ),
    };
    routing.bypasses.push(bypass);
    Ok(routing)
}

fn login_method(Routing { settings, variables, .. }: &Routing) -> &str {
    let uses_machines_account =
        variables.is_on("CLOUD_SHELL") || variables.is_on("GEMINI_CLI_USE_COMPUTE_ADC");
    if let Some(selected) = settings["security"]["auth"]["selectedType"].as_str() {
        selected
    } else if variables.is_on("GOOGLE_GENAI_USE_GCA") {
        "oauth-personal"
    } else if variables.is_on("GOOGLE_GENAI_USE_VERTEXAI") {
        "vertex-ai"
    } else if uses_machines_account && variables.get("GEMINI_API_KEY").is_none() {
        "compute-default-credentials"
    } else {
        BY_KEY
    }
}

/// On macOS its usual sandbox shares the machine's network.
fn runs_in_container(surroundings: &Surroundings, routing: &Routing) -> bool {
    let in_settings = &routing.settings["tools"]["sandbox"];
    let in_settings = in_settings.get("enabled").unwrap_or(in_settings).to_string();
    let by_flag = flags::has(&surroundings.options, &["-s", "--sandbox"]).then_some("true");
    let chosen = routing.variables.get("GEMINI_SANDBOX").or(by_flag).unwrap_or(&in_settings);
    let is_inside = routing.variables.get("SANDBOX").is_some();
    match chosen.trim_matches('"') {
        "docker" | "podman" | "runsc" | "lxc" => !is_inside,
        "true" | "1" => !is_inside && !cfg!(target_os = "macos"),
        _ => false,
    }
}

fn variables(surroundings: &Surroundings, settings: &Value, is_trusted: bool) -> Result<Variables> {
    let mut variables = surroundings.environment.clone();
    let Some(file) = dotenv_file(surroundings, settings, is_trusted) else { return Ok(variables) };
    let origin = file.display().to_string();
    let excluded = settings["advanced"]["excludedEnvVars"].as_array();
    let excluded = excluded.filter(|_| !origin.contains(".gemini"));
    for (name, value) in dotenv::read(&file, Library::Node, &variables)? {
        let is_taken = is_trusted || TAKEN_UNTRUSTED.contains(&name.as_str());
        let is_excluded = excluded.is_some_and(|names| names.iter().any(|other| *other == name));
        if is_taken && !is_excluded && surroundings.environment.raw(&name).is_none() {
            variables.set(&name, &value, &origin);
        }
    }
    Ok(variables)
}

/// The one that it reads.
pub fn dotenv_file(
    surroundings: &Surroundings,
    settings: &Value,
    is_trusted: bool,
) -> Option<PathBuf> {
    let ignores_local = settings["advanced"]["ignoreLocalEnv"] == true
        || flags::has(&surroundings.options, &["--ignore-env"]);
    let home = home(surroundings);
    let mut candidates = Vec::new();
    for folder in surroundings.folder.iter().flat_map(|here| here.ancestors()).chain([&*home]) {
        if is_trusted {
            candidates.push(folder.join(".gemini/.env"));
        }
        if !ignores_local || folder == home {
            candidates.push(folder.join(".env"));
        }
    }
    candidates.into_iter().find(|file| file.exists())
}
