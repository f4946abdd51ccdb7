//! aider. Its flags beat its `.env` files, which beat the environment.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::dotenv::{self, Library};
use super::egress::{Egress, ProxyOrder};
use super::files::{Layers, read_text, read_yaml};
use super::types::{Routing, Surroundings, Target, user_home};
use super::variables::Variables;
use super::{clouds, flags};

pub const SET_ENV: &str = "set-env";
pub const OPENAI_OPTION: &str = "openai-api-base";
pub const OPENAI_API_BASE: &str = "OPENAI_API_BASE";
/// The providers whose calls are always led through Bursar.
const KNOWN: [&str; 5] = ["anthropic", "openai", "gemini", "openrouter", "deepseek"];
/// aider's own short names for other providers' models.
const FOREIGN_ALIASES: [(&str, &str); 1] = [("grok3", "xai/grok-3")];

/// Its options, from the command line, or else from `AIDER_` variables, or else from its files.
pub struct Options<'a> {
    pub command_line: &'a [String],
    pub variables: &'a Variables,
    pub settings: &'a Value,
}

impl Options<'_> {
    pub fn all(&self, name: &str) -> Vec<String> {
        let given = flags::values(self.command_line, &[&format!("--{name}")]);
        if !given.is_empty() {
            return given.iter().map(|given| given.value.to_owned()).collect();
        }
        let variable = format!("AIDER_{}", name.to_uppercase().replace('-', "_"));
        let value = match self.variables.get(&variable) {
            Some(list) if list.starts_with('[') => {
                serde_yaml_ng::from_str(list).unwrap_or_default()
            }
            Some(text) => text.into(),
            None => self.settings[name].clone(),
        };
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        values.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub fn last(&self, name: &str) -> Option<String> {
        self.all(name).pop()
    }
}

pub fn read(surroundings: &Surroundings) -> Result<Routing> {
    let command_line = &surroundings.options;
    let mut layers = Layers::default();
    let given = flags::last(command_line, &["-c", "--config"]);
    for file in search_path(surroundings, ".aider.conf.yml", given) {
        layers.read(&file, read_yaml)?;
    }
    let settings = layers.merged();
    let from_files = with_dotenv_files(surroundings, &settings)?;
    let options = Options { command_line, variables: &from_files, settings: &settings };
    let variables = with_options(&options);
    let providers = providers_in_use(&options);
    let own_urls = file_with_model_urls(surroundings, &options)?;

    let mut egress = Egress::of(&variables, &ProxyOrder::LOWER_CASE);
    if providers.iter().any(|provider| provider == "bedrock") {
        egress = egress.with_aws(&variables);
    }
    let mut routing = Routing { variables, settings, egress, ..Routing::default() };
    add_usual_urls(&mut routing);
    for provider in providers {
        add_provider(&mut routing, &provider)?;
    }
    routing.bypasses.extend(own_urls.map(|file| {
        format!("a model that has an api_base in {} goes past Bursar.", file.display())
    }));
    Ok(routing)
}

/// The one that counts most comes last.
fn search_path(surroundings: &Surroundings, name: &str, given: Option<&str>) -> Vec<PathBuf> {
    let home = user_home();
    let folders = [Some(&*home), surroundings.checkout(), surroundings.folder.as_deref()];
    let usual = folders.into_iter().flatten().map(|folder| folder.join(name));
    usual.chain(given.map(PathBuf::from)).collect()
}

pub fn with_dotenv_files(surroundings: &Surroundings, settings: &Value) -> Result<Variables> {
    let Surroundings { options: command_line, environment, .. } = surroundings;
    let given = Options { command_line, variables: environment, settings }.last("env-file");
    // Unless another is named, that of the checkout is read last.
    let last = given.map(PathBuf::from).or(surroundings.checkout().map(|root| root.join(".env")));
    let mut variables = environment.clone();
    for file in search_path(surroundings, ".env", last.as_deref().and_then(Path::to_str)) {
        for (name, value) in dotenv::read(&file, Library::Python, &variables)? {
            variables.set(&name, &value, &file.display().to_string());
        }
    }
    Ok(variables)
}

fn with_options(options: &Options) -> Variables {
    let mut variables = options.variables.clone();
    for assignment in options.all(SET_ENV) {
        if let Some((name, value)) = assignment.split_once('=') {
            variables.set(name.trim(), value.trim(), "aider's set-env");
        }
    }
    if let Some(url) = options.last(OPENAI_OPTION) {
        variables.set(OPENAI_API_BASE, &url, "aider's openai-api-base");
    }
    variables
}

/// In LiteLLM's own variables where possible, which the official SDKs in the user's tests do not read.
fn add_usual_urls(routing: &mut Routing) {
    let names = ["ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"];
    let mut anthropic = names.into_iter().find_map(|name| routing.gateway_in(name));
    if let Some(Target::Gateway { url, .. }) = &mut anthropic {
        // LiteLLM adds that to a URL which lacks it, as ours does.
        *url = url.trim_end_matches("/v1/messages").to_owned();
    }
    routing.add(names[0], anthropic.unwrap_or(Target::upstream("anthropic", "")));

    let openai = ["OPENAI_BASE_URL"].into_iter().find(|name| routing.variables.get(name).is_some());
    routing.add_variable(openai.unwrap_or(OPENAI_API_BASE), Target::upstream("openai", "/v1"));
    routing.add_variable("GEMINI_API_BASE", Target::upstream("gemini", "/v1beta"));
    routing.add_variable("OPENROUTER_API_BASE", Target::upstream("openrouter", "/v1"));
    routing.add_variable("DEEPSEEK_API_BASE", Target::upstream("deepseek", "/beta"));
}

fn add_provider(routing: &mut Routing, provider: &str) -> Result<()> {
    if KNOWN.contains(&provider) {
        return Ok(());
    }
    if provider == "bedrock" {
        return clouds::add_at_aws(routing, "AWS_BEDROCK_RUNTIME_ENDPOINT", "bedrock", "");
    }
    let variable = format!("{}_API_BASE", provider.trim_end_matches("_chat").to_uppercase());
    match routing.gateway_in(&variable).filter(|_| provider != "vertex_ai") {
        Some(gateway) => routing.add(&variable, gateway),
        None => routing.bypasses.push(format!("aider's calls to {provider} go past Bursar. If it has a plain base URL, name that as {variable}.")),
    }
    Ok(())
}

/// A model without a prefix is one of the known providers'.
fn providers_in_use(options: &Options) -> Vec<String> {
    let own_aliases = options.all("alias");
    let aliases = own_aliases.iter().filter_map(|alias| alias.split_once(':'));
    let aliases = Vec::from_iter(aliases.chain(FOREIGN_ALIASES));
    let mut providers = Vec::new();
    for name in ["model", "weak-model", "editor-model"].iter().filter_map(|role| options.last(role))
    {
        let alias = aliases.iter().find(|(alias, _)| alias.trim() == name);
        let model = alias.map_or(name.as_str(), |(_, model)| model.trim());
        providers.extend(model.split_once('/').map(|(provider, _)| provider.to_owned()));
    }
    providers.sort();
    providers.dedup();
    providers
}

fn file_with_model_urls(surroundings: &Surroundings, options: &Options) -> Result<Option<PathBuf>> {
    let given = options.last("model-settings-file");
    for file in search_path(surroundings, ".aider.model.settings.yml", given.as_deref()) {
        let text = read_text(&file)?;
        let mut settings = text.lines().filter_map(|line| line.split('#').next());
        if settings.any(|line| line.contains("api_base") || line.contains("base_url")) {
            return Ok(Some(file));
        }
    }
    Ok(None)
}
