//! The user's AWS credentials, from the SDK's usual chain. They stay in memory.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::BehaviorVersion;
use aws_config::meta::region::RegionProviderChain;
use aws_config::{Region, environment, profile};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use tokio::sync::Mutex;

use super::signature::Signature;
use crate::proxy::net::client::{Client, Outgoing};

/// Credentials are fetched again this long before they expire.
const EXPIRY_MARGIN: Duration = Duration::from_secs(120);
/// How long those that name no expiry are kept, and a failure to find any.
const KEPT: Duration = Duration::from_secs(600);
const FAILURE_KEPT: Duration = Duration::from_secs(5);
const USUAL_FETCH_LIMIT: Duration = Duration::from_secs(30);

struct Fetched {
    /// An agent that signs with a new key has logged in again, and so the chain is asked again too.
    for_key_id: String,
    until: SystemTime,
    outcome: Result<Credentials, String>,
}

pub struct AwsCredentials {
    client: Arc<Client>,
    latest: Mutex<Option<Fetched>>,
}

impl AwsCredentials {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, latest: Mutex::default() }
    }

    /// The error is the chain's own account of its failure.
    pub async fn get(&self, signature: &Signature) -> Result<Credentials, String> {
        let mut latest = self.latest.lock().await;
        let now = SystemTime::now();
        let is_good = |kept: &&Fetched| kept.for_key_id == signature.key_id && now < kept.until;
        if let Some(kept) = latest.as_ref().filter(is_good) {
            return kept.outcome.clone();
        }
        // The SDK's futures are large, and every request's would grow by them.
        let outcome = Box::pin(self.ask_chain(signature)).await;
        let until = match outcome.as_ref().map(Credentials::expiry) {
            Ok(Some(expiry)) => expiry - EXPIRY_MARGIN,
            Ok(None) => now + KEPT,
            Err(_) => SystemTime::now() + FAILURE_KEPT,
        };
        *latest =
            Some(Fetched { for_key_id: signature.key_id.clone(), until, outcome: outcome.clone() });
        outcome
    }

    /// With a new chain each time, since one that is kept does not read its files again.
    async fn ask_chain(&self, signature: &Signature) -> Result<Credentials, String> {
        let client = self.client.clone();
        let http_client = http_client_fn(move |settings, _| {
            let limit = settings.read_timeout().unwrap_or(USUAL_FETCH_LIMIT);
            SharedHttpConnector::new(Connector { client: client.clone(), limit })
        });
        let region =
            RegionProviderChain::first_try(environment::EnvironmentVariableRegionProvider::new())
                .or_else(profile::ProfileFileRegionProvider::new())
                .or_else(Region::new(signature.region.clone()));
        let config = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http_client)
            .region(region)
            .load()
            .await;
        let chain = config.credentials_provider().ok_or("the SDK has no chain")?;
        // The causes below the first may quote what a credential process printed.
        chain.provide_credentials().await.map_err(|error| error.to_string())
    }
}

/// Takes the SDK's own calls, such as those to STS, through the same proxy and CA as all others.
struct Connector {
    client: Arc<Client>,
    limit: Duration,
}

impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Connector")
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.client.clone();
        let limit = self.limit;
        HttpConnectorFuture::new(async move {
            let exchanged = exchange(&client, request, limit).await;
            exchanged.map_err(|error| ConnectorError::io(error.into()))
        })
    }
}

async fn exchange(
    client: &Client,
    request: HttpRequest,
    limit: Duration,
) -> anyhow::Result<HttpResponse> {
    let (head, body) = request.try_into_http1x()?.into_parts();
    let body = Bytes::copy_from_slice(body.bytes().unwrap_or_default());
    let outgoing = Outgoing { method: head.method, uri: head.uri, headers: head.headers, body };
    let (head, body) = client.exchange(outgoing, limit).await?;
    Ok(http::Response::from_parts(head, SdkBody::from(body)).try_into()?)
}
