//! Gateways that the user's agents were set to use, which `bursar run` hands on to the proxy.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};

use super::upstream::Address;
use crate::digest::Digest;
use crate::home::{Home, write_private};

/// Records a gateway, and returns its name as an upstream. Each file holds one URL.
pub fn add_gateway(home: &Home, url: &str) -> Result<String> {
    let address = Address::try_from(url.to_owned())
        .map_err(|why| anyhow!("cannot use the agent's own base URL: {why}"))?;
    ensure!(
        address.0.query().is_none(),
        "the agent's own base URL has a query, which may be a key; add it under [upstreams] in config.toml"
    );
    let name = format!("gateway-{}", Digest::of(address.shown()).short());
    let path = home.gateways().join(&name);
    if !path.exists() {
        write_private(&path, address.shown().as_bytes())?;
    }
    Ok(name)
}

pub(super) fn gateways(home: &Home) -> BTreeMap<String, Address> {
    let read = |entry: std::fs::DirEntry| {
        Some((
            entry.file_name().into_string().ok()?,
            std::fs::read_to_string(entry.path()).ok()?.try_into().ok()?,
        ))
    };
    std::fs::read_dir(home.gateways()).into_iter().flatten().flatten().filter_map(read).collect()
}
