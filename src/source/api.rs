//! The connection to the API server, and raw requests on it.

use std::{path::Path, time::Duration};

use anyhow::anyhow;
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Limited};
use kube::{
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::{Deserialize, de::DeserializeOwned};

use crate::model::{Resource, Text, clip};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(70);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Cluster {
    pub client: kube::Client,
    pub url: String,
}

#[derive(Debug)]
pub struct Failure {
    /// The HTTP status; zero if the server did not get to give one.
    pub code: u16,
    pub message: String,
    pub retry_after: Duration,
}

impl Failure {
    pub fn new(code: u16, message: impl AsRef<str>) -> Self {
        Self { code, message: clip(message.as_ref(), 512).into(), retry_after: Duration::ZERO }
    }

    fn broken(error: impl Into<anyhow::Error>) -> Self {
        Self::new(0, error.into().root_cause().to_string())
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&crate::model::printable(&self.message))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMetadata {
    pub resource_version: Text,
    pub r#continue: String,
}

impl Cluster {
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<String>) -> anyhow::Result<Self> {
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        let config: anyhow::Result<kube::Config> = async {
            Ok(match kubeconfig {
                Some(path) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
                None if options.context.is_some() => kube::Config::from_kubeconfig(&options).await?,
                None => kube::Config::infer()
                    .await
                    .map_err(|error| anyhow!("{}", std::error::Error::source(&error).unwrap_or(&error)))?,
            })
        }
        .await;
        let tried =
            kubeconfig.map_or("$KUBECONFIG, ~/.kube/config or a pod's service account".into(), |path| path.display().to_string());
        let mut config = config.map_err(|error| unreachable_cluster(&format!("found none in {tried} ({error})")))?;
        // kube's own retries can hold one call for minutes, out of sight of our health reporting.
        (config.default_retry, config.connect_timeout) = (false, Some(CONNECT_TIMEOUT));
        config
            .headers
            .push((header::USER_AGENT, header::HeaderValue::from_static(concat!("kubewhy/", env!("CARGO_PKG_VERSION")))));
        let url = config.cluster_url.to_string();
        Ok(Self { client: config.try_into().map_err(|error| unreachable_cluster(&format!("cannot use {url} ({error})")))?, url })
    }

    /// Any status but a success or "not modified" is a failure.
    pub async fn get(&self, url: &str, headers: &[(header::HeaderName, &str)]) -> Result<Response<Body>, Failure> {
        let request = headers.iter().fold(Request::get(url), |request, (name, value)| request.header(name, *value));
        let request = request.header(header::ACCEPT_ENCODING, "identity").body(Body::empty()).map_err(Failure::broken)?;
        let response = in_time(self.client.send(request)).await?.map_err(Failure::broken)?;
        let status = response.status();
        if status.is_success() || status == http::StatusCode::NOT_MODIFIED {
            return Ok(response);
        }
        let retry_after = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let reply: serde_json::Value = document(response).await.unwrap_or_default();
        let failure =
            Failure::new(status.as_u16(), reply["message"].as_str().unwrap_or(status.canonical_reason().unwrap_or_default()));
        Err(Failure { retry_after: Duration::from_secs(retry_after.unwrap_or(0).min(60)), ..failure })
    }

    /// The UID of kube-system, which tells one cluster from another. None if we may not read it.
    pub async fn identity(&self) -> Option<String> {
        let response = self.get("/api/v1/namespaces?fieldSelector=metadata.name%3Dkube-system", &[]).await.ok()?;
        document::<serde_json::Value>(response).await.ok()?["items"][0]["metadata"]["uid"].as_str().map(str::to_owned)
    }
}

pub fn unreachable_cluster(tried: &str) -> anyhow::Error {
    anyhow!("no cluster to reach: {}; `kubewhy demo` shows kubewhy without one", tried.replace('\n', " "))
}

pub fn collection_url(resource: &Resource, namespace: &str) -> String {
    let prefix = if resource.kind.group.is_empty() { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
    format!("/{prefix}/{}/{scope}{}", resource.kind.api_version(), resource.plural)
}

/// The client sets no keepalive, so silence is the only sign of a dead connection.
async fn in_time<T>(future: impl Future<Output = T>) -> Result<T, Failure> {
    tokio::time::timeout(ANSWER_TIMEOUT, future).await.map_err(|_| Failure::new(0, "the connection went silent"))
}

pub async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, Failure> {
    let frame = in_time(body.frame()).await?.transpose().map_err(Failure::broken)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

pub async fn document<T: DeserializeOwned>(response: Response<Body>) -> Result<T, Failure> {
    let body = in_time(Limited::new(response.into_body(), MAX_DOCUMENT_BYTES).collect()).await?;
    serde_json::from_slice(&body.map_err(|error| Failure::new(0, error.to_string()))?.to_bytes()).map_err(Failure::broken)
}
