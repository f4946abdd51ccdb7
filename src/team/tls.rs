//! How far the database's certificate is checked. The modes are libpq's, and the default is stricter.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::certificates::{provider, read_certificates};
use crate::settings::{TeamUrl, names_loopback};

/// The parameters that the driver does not know, or not with all their values.
pub const PARAMETERS: [&str; 2] = ["sslmode", "sslrootcert"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

/// Sets the mode in `config`.
pub fn connector(url: &TeamUrl, config: &mut Config) -> Result<MakeRustlsConnect> {
    let root_file = url.parameter("sslrootcert").filter(|file| file != "system");
    let stays_here = config.get_hosts().iter().all(is_this_machine)
        && config.get_hostaddrs().iter().all(|address| address.is_loopback());
    let (mode, check) = match url.parameter("sslmode").as_deref() {
        None if stays_here && root_file.is_none() => (SslMode::Prefer, Check::Nothing),
        None | Some("verify-full") => (SslMode::Require, Check::IssuerAndName),
        Some("verify-ca") => (SslMode::Require, Check::Issuer),
        Some("require") if root_file.is_some() => (SslMode::Require, Check::Issuer),
        Some("require") => (SslMode::Require, Check::Nothing),
        Some("prefer" | "allow") => (SslMode::Prefer, Check::Nothing),
        Some("disable") => (SslMode::Disable, Check::Nothing),
        Some(_) => bail!("sslmode must be verify-full, verify-ca, require, prefer or disable"),
    };
    config.ssl_mode(mode);
    let trusted = match root_file {
        _ if check == Check::Nothing => Vec::new(),
        Some(file) => read_certificates("the URL's sslrootcert", Path::new(&file))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let provider = provider();
    let verifier =
        Verifier { check, trusted, algorithms: provider.signature_verification_algorithms };
    let mut tls = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    tls.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(tls))
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => names_loopback(name),
        Host::Unix(_) => true,
    }
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A self-signed certificate is known by its bytes, since rustls takes no root for a server's own.
        let is_trusted_itself = self.trusted.iter().any(|trusted| trusted == certificate);
        if self.check == Check::Nothing || is_trusted_itself {
            return Ok(ServerCertVerified::assertion());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.trusted.iter().cloned());
        let parsed = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        if self.check == Check::IssuerAndName {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
