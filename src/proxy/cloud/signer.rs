//! Signs an agent's requests again. Its own signature covers Bursar's address and the unedited body.

use std::sync::Arc;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign,
};
use aws_sigv4::sign::v4;
use http::{HeaderMap, HeaderValue, header};

use super::credentials::AwsCredentials;
use super::signature::{SESSION_TOKEN_HEADER, Signature};
use crate::dialect::Fault;
use crate::proxy::net::agent::Problem;
use crate::proxy::net::client::Outgoing;

const PART_OF_SIGNATURE: [&str; 4] =
    ["authorization", "x-amz-date", "x-amz-content-sha256", SESSION_TOKEN_HEADER];

#[derive(Clone)]
pub struct Signer {
    credentials: Arc<AwsCredentials>,
    agents_own: Signature,
    /// A run shares its AWS settings with its proxy, and so has the same profile.
    is_in_run: bool,
}

impl Signer {
    /// Takes the agent's signature off, unless Bursar cannot sign in the agent's name.
    pub async fn take_over(
        credentials: Arc<AwsCredentials>,
        agents_own: Signature,
        is_in_run: bool,
        headers: &mut HeaderMap,
    ) -> Result<Self, Problem> {
        let signer = Self { credentials, agents_own, is_in_run };
        signer.agents_credentials().await?;
        for name in PART_OF_SIGNATURE {
            headers.remove(name);
        }
        Ok(signer)
    }

    pub async fn sign(&self, outgoing: &mut Outgoing) -> Result<(), Problem> {
        let credentials = self.agents_credentials().await?;
        let added = self.signature_headers(credentials, outgoing).map_err(|error| {
            Problem::new(Fault::Internal, format!("Bursar cannot sign this request: {error}."))
        })?;
        outgoing.headers.extend(added);
        Ok(())
    }

    /// A call is never billed to another identity than the agent's.
    async fn agents_credentials(&self) -> Result<Credentials, Problem> {
        let refusal = |why: &str| {
            let message = format!("Bursar must sign this call again for AWS, and {why}");
            Problem::new(Fault::Credentials, message)
        };
        let credentials = self.credentials.get(&self.agents_own).await.map_err(|cause| {
            let profile = crate::agents::variable("AWS_PROFILE").unwrap_or("default".into());
            refusal(&format!(
                "has no credentials for the profile {profile:?}: {cause}. Check its name, log in to AWS, or start Bursar with AWS_PROFILE or the keys in its environment."
            ))
        })?;
        let is_same_key = credentials.access_key_id() == self.agents_own.key_id;
        let are_sessions = self.agents_own.is_temporary && credentials.session_token().is_some();
        let is_same_profile = self.is_in_run && are_sessions;
        if !is_same_key && !is_same_profile {
            return Err(refusal(
                "its credential chain gives another key than the agent's. Start Bursar with the agent's keys in its environment, or use AWS_BEARER_TOKEN_BEDROCK.",
            ));
        }
        Ok(credentials)
    }

    fn signature_headers(
        &self,
        credentials: Credentials,
        outgoing: &Outgoing,
    ) -> anyhow::Result<HeaderMap> {
        let identity = credentials.into();
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let parameters = v4::SigningParams::builder()
            .identity(&identity)
            .region(&self.agents_own.region)
            .name(&self.agents_own.service)
            .time(SystemTime::now())
            .settings(settings)
            .build()?;
        // AWS demands that these are signed. A proxy on the way may change the others.
        let signed = outgoing.headers.iter().filter_map(|(name, value)| {
            let is_demanded = name == header::CONTENT_TYPE || name.as_str().starts_with("x-amz");
            Some((name.as_str(), value.to_str().ok()?)).filter(|_| is_demanded)
        });
        let request = SignableRequest::new(
            outgoing.method.as_str(),
            outgoing.uri.to_string(),
            signed,
            SignableBody::Bytes(&outgoing.body),
        )?;
        let (instructions, _) = sign(request, &parameters.into())?.into_parts();
        let mut headers = HeaderMap::new();
        for added in instructions.into_parts().0 {
            headers.insert(added.name(), HeaderValue::from_str(added.value())?);
        }
        Ok(headers)
    }
}
