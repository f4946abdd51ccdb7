//! Gateways that the user's agents were set to use, which `bursar run` hands on to the proxy.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::upstream::Address;
use crate::digest::Digest;
use crate::home::{Home, write_private};

/// Records a gateway, and returns its name as an upstream. Each file holds one URL.
pub fn add_gateway(home: &Home, address: &Address) -> Result<String> {
    ensure!(
        !address.has_query(),
        "it has a query, which may be a key; add it under [upstreams] in config.toml, and point the agent at that"
    );
    let name = format!("gateway-{}", Digest::of(address.shown()).short());
    let path = home.gateways().join(&name);
    if !path.exists() {
        write_private(&path, address.shown().as_bytes())?;
    }
    Ok(name)
}

pub(super) fn gateways(home: &Home) -> BTreeMap<String, Address> {
    let Ok(entries) = std::fs::read_dir(home.gateways()) else { return BTreeMap::new() };
    entries.flatten().filter_map(read_gateway).collect()
}

fn read_gateway(entry: std::fs::DirEntry) -> Option<(String, Address)> {
    let name = entry.file_name().into_string().ok()?;
    let url = std::fs::read_to_string(entry.path()).ok()?;
    Some((name, Address::try_from(url).ok()?))
}
