//! What all uses of TLS share.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::text::read_lossy;

/// The alternative adds post-quantum key exchange, and minutes of C to every install.
pub fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider().into()
}

pub fn read_certificates(setting: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let shown = path.display();
    let parse = |text: String| {
        Ok(CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>()?)
    };
    let found = read_lossy(path)
        .map_err(anyhow::Error::from)
        .and_then(parse)
        .with_context(|| format!("cannot read {setting}, {shown}"))?;
    ensure!(!found.is_empty(), "{setting}, {shown}, holds no certificate; give a PEM file");
    Ok(found)
}
