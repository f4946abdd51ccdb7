//! The base URLs of Bedrock, Vertex and Foundry, in the variables of Anthropic's SDKs and Claude Code.

use anyhow::{Result, ensure};

use super::types::{FOUNDRY_RESOURCE, FOUNDRY_URL, Routing, Target};
use super::variables::Variables;

pub const BEDROCK_URL: &str = "ANTHROPIC_BEDROCK_BASE_URL";
pub const MANTLE_URL: &str = "ANTHROPIC_BEDROCK_MANTLE_BASE_URL";
pub const VERTEX_URL: &str = "ANTHROPIC_VERTEX_BASE_URL";
pub const BEARER_TOKEN: &str = "AWS_BEARER_TOKEN_BEDROCK";

/// A signature names its region. With a bearer token, it must be known beforehand.
pub fn at_aws(name: &'static str, path: &'static str, variables: &Variables) -> Result<Target> {
    let region = variables.first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"]);
    ensure!(
        region.is_some() || variables.get(BEARER_TOKEN).is_none(),
        "cannot tell which region {BEARER_TOKEN} is for; set AWS_REGION"
    );
    Ok(Target::Upstream { name, path, aws_region: region.map(|region| region.trim().to_owned()) })
}

pub fn add_bedrock(routing: &mut Routing) -> Result<()> {
    add_at_aws(routing, BEDROCK_URL, "bedrock", "")
}

pub fn add_mantle(routing: &mut Routing) -> Result<()> {
    add_at_aws(routing, MANTLE_URL, "mantle", "/anthropic")
}

pub fn add_at_aws(
    routing: &mut Routing,
    variable: &str,
    upstream: &'static str,
    path: &'static str,
) -> Result<()> {
    let target = match routing.gateway_in(variable) {
        Some(gateway) => gateway,
        None => at_aws(upstream, path, &routing.variables)?,
    };
    routing.add(variable, target);
    Ok(())
}

pub fn add_vertex(routing: &mut Routing) {
    routing.add_variable(VERTEX_URL, Target::upstream("vertex", "/v1"));
}

/// Adds nothing if no resource is named.
pub fn add_foundry(routing: &mut Routing) {
    let of_resource = routing.variables.get(FOUNDRY_RESOURCE).map(|resource| {
        let url = format!("https://{}.services.ai.azure.com/anthropic", resource.trim());
        Target::gateway(&url, routing.variables.origin(FOUNDRY_RESOURCE))
    });
    if let Some(target) = routing.gateway_in(FOUNDRY_URL).or(of_resource) {
        routing.add(FOUNDRY_URL, target);
    }
}
