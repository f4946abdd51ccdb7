//! The clouds have a host for each region, and may charge more there.

use super::signature::Signature;
use crate::pricing::Spelling;
use crate::proxy::net::route::Route;
use crate::settings::Address;

/// Paths that Bedrock serves on its host for management.
const BEDROCK_MANAGEMENT: [&str; 2] = ["/inference-profiles", "/foundation-models"];
const GLOBAL: &str = "global";

/// The host that the agent's SDK would have called. An address that the user has set stays as it is.
pub fn address_for(route: &Route, address: &Address, signature: Option<&Signature>) -> Address {
    let aws_region = signature.map(|signed| signed.region.as_str()).or(route.region.as_deref());
    let host = match route.upstream.as_str() {
        "bedrock" => aws_region.and_then(plain).map(|region| bedrock_host(region, &route.rest)),
        "mantle" => {
            aws_region.and_then(plain).map(|region| format!("bedrock-mantle.{region}.api.aws"))
        }
        "vertex" => vertex_location(&route.rest).and_then(plain).map(vertex_host),
        _ => None,
    };
    let host = host.filter(|_| address.is_built_in(&route.upstream));
    let regional = host.and_then(|host| Address::try_from(format!("https://{host}")).ok());
    regional.unwrap_or_else(|| address.clone())
}

/// Nothing else may become part of a host's name.
fn plain(region: &str) -> Option<&str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    region.bytes().all(is_allowed).then_some(region)
}

fn bedrock_host(region: &str, path: &str) -> String {
    if BEDROCK_MANAGEMENT.iter().any(|start| path.starts_with(start)) {
        format!("bedrock.{region}.amazonaws.com")
    } else if path.starts_with("/v1/") {
        // So Anthropic's SDK manages things there.
        format!("bedrock.{region}.amazonaws.com/anthropic")
    } else {
        format!("bedrock-runtime.{region}.amazonaws.com")
    }
}

fn vertex_location(path: &str) -> Option<&str> {
    path.split_once("/locations/")?.1.split('/').next()
}

fn vertex_host(location: &str) -> String {
    match location {
        GLOBAL => "aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    }
}

/// Whether the endpoint charges its regional rate, which the model's id does not tell.
pub fn charges_more(route: &Route, address: &Address, path: &str, model: &str) -> bool {
    let is_claude_in_region = path.contains("/publishers/anthropic/")
        && vertex_location(path).is_some_and(|location| location != GLOBAL);
    let is_at_mantle = route.upstream == "mantle" || address.host().starts_with("bedrock-mantle.");
    is_claude_in_region || (is_at_mantle && !Spelling::of(model).names_profile)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_cloud_follows_the_region_and_no_path_chooses_another_host() {
        let host = |path: &str, url: &str| {
            let address = Address::try_from(format!("https://{url}")).unwrap();
            address_for(&Route::parse(path), &address, None).host().to_owned()
        };
        let bedrock = "bedrock-runtime.us-east-1.amazonaws.com";
        let vertex = "aiplatform.googleapis.com";
        for (path, url, expected) in [
            (
                "/_region/eu-west-1/bedrock/model",
                bedrock,
                "bedrock-runtime.eu-west-1.amazonaws.com",
            ),
            (
                "/_region/eu-west-1/bedrock/inference-profiles",
                bedrock,
                "bedrock.eu-west-1.amazonaws.com",
            ),
            ("/_region/evil.example%2F/bedrock/model", bedrock, bedrock),
            ("/_region/eu-west-1/bedrock/model", "llm.example.com", "llm.example.com"),
            (
                "/vertex/v1/projects/p/locations/us-east5/x",
                vertex,
                "us-east5-aiplatform.googleapis.com",
            ),
            ("/vertex/v1/projects/p/locations/eu/x", vertex, "aiplatform.eu.rep.googleapis.com"),
            ("/vertex/v1/projects/p/locations/global/x", vertex, vertex),
            ("/vertex/v1/projects/p/locations/evil.example:1@/x", vertex, vertex),
        ] {
            assert_eq!(host(path, url), expected, "{path}");
        }
    }
}
