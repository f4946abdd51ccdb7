//! The certificates that Bursar trusts, and the one that it may show.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::agents::CA_FILES;
use crate::certificates::{provider, read_certificates};
use crate::settings::Network;
use crate::text::read_lossy;

pub struct Trust {
    own_roots: RootCertStore,
    /// Made when first needed, since reading the system's certificates would delay the start.
    config: OnceLock<ClientConfig>,
}

impl Trust {
    pub fn new(network: &Network) -> Result<Self> {
        let mut own_roots = RootCertStore::empty();
        if let Some(path) = &network.ca_file {
            own_roots.add_parsable_certificates(read_certificates("network.ca_file", path)?);
        }
        Ok(Self { own_roots, config: OnceLock::new() })
    }

    pub fn config(&self) -> ClientConfig {
        self.config.get_or_init(|| self.load()).clone()
    }

    fn load(&self) -> ClientConfig {
        let mut roots = self.own_roots.clone();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        for name in CA_FILES {
            let Some(path) = crate::agents::variable(name) else { continue };
            match read_certificates(name, path.as_ref()) {
                Ok(certificates) => _ = roots.add_parsable_certificates(certificates),
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth()
    }
}

pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = read_certificates("--tls-cert", certificate)?;
    let key = read_lossy(key)
        .map_err(anyhow::Error::from)
        .and_then(|text| Ok(PrivateKeyDer::from_pem_slice(text.as_bytes())?))
        .with_context(|| {
            format!("cannot read --tls-key, {}; give a PEM file with no passphrase", key.display())
        })?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("cannot use that certificate; check that --tls-key is its key")?;
    Ok(Arc::new(config).into())
}
