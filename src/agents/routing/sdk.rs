//! Any other program, through the variables that the official SDKs and LiteLLM read.

use anyhow::{Result, ensure};

use super::clouds;
use super::dotenv::{self, Library};
use super::egress::{Egress, ProxyOrder};
use super::files::read_text;
use super::types::{Routing, Surroundings, Target, user_home};
use super::variables::Variables;

const BOTO_URL: &str = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME";

pub fn read(surroundings: &Surroundings) -> Result<Routing> {
    let variables = &surroundings.environment;
    let mut routing = of_shell(variables);
    routing.egress = Egress::of(variables, &ProxyOrder::LOWER_CASE).with_aws(variables);
    if let Err(cause) = add_aws(&mut routing) {
        routing.bypasses.push(format!("calls to Bedrock go past Bursar: {cause}."));
    }
    clouds::add_vertex(&mut routing);
    add_googles_vertex(&mut routing);
    clouds::add_foundry(&mut routing);
    check_dotenv(surroundings, &routing)?;
    Ok(routing)
}

/// The vendors' own APIs alone, since a shell's cloud credentials change while the proxy's do not.
pub fn of_shell(variables: &Variables) -> Routing {
    let mut routing = Routing { variables: variables.clone(), ..Routing::default() };
    add_with_litellms(&mut routing, "ANTHROPIC", Target::upstream("anthropic", ""));
    let has_only_litellms =
        variables.get("OPENAI_API_BASE").is_some() && variables.get("OPENAI_BASE_URL").is_none();
    let openai = Target::upstream("openai", "/v1");
    if has_only_litellms {
        // Whatever OPENAI_BASE_URL led to, either LiteLLM or OpenAI's SDK would call the wrong server.
        routing.add_variable("OPENAI_API_BASE", openai);
        routing.bypasses.push(
            "OpenAI's own SDK goes past Bursar while only OPENAI_API_BASE is set. Set OPENAI_BASE_URL too.".into(),
        );
    } else {
        add_with_litellms(&mut routing, "OPENAI", openai);
    }
    routing.add_variable("GOOGLE_GEMINI_BASE_URL", Target::upstream("gemini", ""));
    routing.add_variable("GEMINI_API_BASE", Target::upstream("gemini", "/v1beta"));
    routing
}

/// LiteLLM reads the official SDK's variable where its own is unset.
fn add_with_litellms(routing: &mut Routing, vendor: &str, usual: Target) {
    let official = format!("{vendor}_BASE_URL");
    let target = routing.gateway_in(&official).unwrap_or(usual);
    routing.add(&official, target.clone());
    routing.add_variable(&format!("{vendor}_API_BASE"), target);
}

/// With any base URL, Google's SDK leaves the project and the location out of its paths.
fn add_googles_vertex(routing: &mut Routing) {
    const URL: &str = "GOOGLE_VERTEX_BASE_URL";
    match routing.gateway_in(URL) {
        Some(gateway) => routing.add(URL, gateway),
        None if routing.variables.is_on("GOOGLE_GENAI_USE_VERTEXAI") => routing.bypasses.push(format!(
            "Google's SDK goes past Bursar on Vertex. Set {URL}, and give its client the project and the location."
        )),
        None => {}
    }
}

/// Whether AWS's settings send its SDK elsewhere than to the usual hosts.
fn chooses_endpoints(variables: &Variables) -> Result<bool> {
    let usual_file = || user_home().join(".aws/config");
    let text = read_text(&variables.get("AWS_CONFIG_FILE").map_or_else(usual_file, Into::into))?;
    let profile = variables.get("AWS_PROFILE").unwrap_or("default");
    let is_in_use = |section: &&str| {
        let heading = section.split(']').next().unwrap_or_default();
        heading.split_whitespace().last() == Some(profile)
    };
    let mut lines = text.split('[').filter(is_in_use).flat_map(str::lines).map(str::trim);
    let settings = ["endpoint_url", "services", "use_fips_endpoint"];
    let in_profile = lines.any(|line| settings.iter().any(|name| line.starts_with(name)));
    Ok(in_profile || variables.is_on("AWS_USE_FIPS_ENDPOINT"))
}

fn add_aws(routing: &mut Routing) -> Result<()> {
    let has_own_endpoints = chooses_endpoints(&routing.variables)?;
    let named = routing.gateway_in(BOTO_URL).or(routing.gateway_in("AWS_ENDPOINT_URL"));
    match named {
        Some(gateway) => routing.add(BOTO_URL, gateway),
        None if has_own_endpoints => routing.bypasses.push(format!(
            "AWS's own SDK goes past Bursar, as its settings choose endpoints. Name Bedrock's as {BOTO_URL}."
        )),
        None => clouds::add_at_aws(routing, BOTO_URL, "bedrock", "")?,
    }
    clouds::add_bedrock(routing)?;
    clouds::add_mantle(routing)
}

/// A program that loads a `.env` keeps what is set already, so our URL would take its gateway's place.
fn check_dotenv(surroundings: &Surroundings, routing: &Routing) -> Result<()> {
    let folders = [surroundings.folder.as_deref(), surroundings.checkout()];
    for file in folders.into_iter().flatten().map(|folder| folder.join(".env")) {
        for (name, url) in dotenv::read(&file, Library::Python, &routing.variables)? {
            let is_ours = routing.base_urls.iter().any(|base_url| base_url.setting == name);
            let is_decided = url.is_empty() || routing.variables.raw(&name).is_some();
            ensure!(
                !is_ours || is_decided,
                "{} sets {name}, and Bursar cannot tell whether this program reads that file. Export {name} first: with that URL if it does, and empty if it does not",
                file.display()
            );
        }
    }
    Ok(())
}
