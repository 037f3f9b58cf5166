//! Sends one OTLP request, over gRPC or HTTP, and says whether a failure is worth retrying.
//!
//! The OpenTelemetry SDK's exporter reports all failures alike and hides partial success, so this speaks the protocol itself.

use std::{error::Error, io::Write, time::Duration};

use flate2::{Compression, write::GzEncoder};
use http::header;
use opentelemetry_proto::tonic::collector::{
    logs::v1::logs_service_client::LogsServiceClient,
    trace::v1::{ExportTraceServiceResponse, trace_service_client::TraceServiceClient},
};
use prost::Message;
use tonic::{
    Code,
    codec::CompressionEncoding,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};

use super::{Settings, encode::Request};

pub enum Outcome {
    /// With the number of items that were rejected all the same, and why.
    Accepted(usize, String),
    Rejected(String),
    Retry(String, Duration),
}

pub enum Transport {
    /// The channel is made on first use, on the runtime that drives it.
    Grpc(Box<Endpoint>, Option<Channel>),
    Http(reqwest::Client),
}

fn partly(rejected: Option<(i64, String)>) -> Outcome {
    let (count, message) = rejected.unwrap_or_default();
    Outcome::Accepted(count.try_into().unwrap_or_default(), message)
}

impl Transport {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let is_secure = settings.endpoint.scheme_str() == Some("https");
        if settings.is_grpc {
            let endpoint = Endpoint::from(settings.endpoint.clone()).timeout(settings.timeout).connect_timeout(settings.timeout);
            let mut tls = match &settings.certificate {
                Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some((certificate, key)) = &settings.identity {
                tls = tls.identity(Identity::from_pem(certificate, key));
            }
            return Ok(Self::Grpc(Box::new(if is_secure { endpoint.tls_config(tls)? } else { endpoint }), None));
        }
        // A redirect would carry the headers, which hold credentials, to wherever it points.
        let mut builder = reqwest::Client::builder().timeout(settings.timeout).redirect(reqwest::redirect::Policy::none());
        if settings.certificate.is_some() || !is_secure {
            builder = builder
                .tls_certs_only(reqwest::Certificate::from_pem_bundle(settings.certificate.as_deref().unwrap_or_default())?);
        }
        if let Some((certificate, key)) = &settings.identity {
            builder = builder.identity(reqwest::Identity::from_pem(&[&certificate[..], b"\n", key].concat())?);
        }
        Ok(Self::Http(builder.default_headers(settings.headers.clone()).build()?))
    }

    pub async fn send(&mut self, settings: &Settings, request: Request) -> Outcome {
        match self {
            Self::Grpc(endpoint, channel) => {
                let outcome = send_grpc(channel.get_or_insert_with(|| endpoint.connect_lazy()).clone(), settings, request).await;
                // A connection that died in silence is never replaced by the channel itself.
                channel.take_if(|_| matches!(outcome, Outcome::Retry(..)));
                outcome
            }
            Self::Http(client) => send_http(client, settings, request)
                .await
                .unwrap_or_else(|error| Outcome::Retry(error.root_cause().to_string(), Duration::ZERO)),
        }
    }
}

async fn send_grpc(channel: Channel, settings: &Settings, request: Request) -> Outcome {
    macro_rules! export {
        ($client:ident, $message:expr, $rejected:ident) => {{
            let client = $client::new(channel);
            let mut client = if settings.compresses { client.send_compressed(CompressionEncoding::Gzip) } else { client };
            let metadata = tonic::metadata::MetadataMap::from_headers(settings.headers.clone());
            let reply = client.export(tonic::Request::from_parts(metadata, Default::default(), $message)).await;
            reply.map(|reply| reply.into_inner().partial_success.map(|partial| (partial.$rejected, partial.error_message)))
        }};
    }
    let result = match request {
        Request::Traces(message) => export!(TraceServiceClient, message, rejected_spans),
        Request::Logs(message) => export!(LogsServiceClient, message, rejected_log_records),
    };
    result.map_or_else(
        |status| {
            use Code::{Aborted, Cancelled, DataLoss, DeadlineExceeded, OutOfRange, ResourceExhausted, Unavailable};
            let message = format!("{:?}: {}", status.code(), status.message());
            let is_too_large = status.code() == ResourceExhausted && status.message().contains("larger than max");
            let may_pass = matches!(
                status.code(),
                Cancelled | DeadlineExceeded | Aborted | OutOfRange | Unavailable | DataLoss | ResourceExhausted
            );
            // A status with a source was made here, from a broken connection.
            if (may_pass && !is_too_large) || status.source().is_some() {
                Outcome::Retry(message, Duration::ZERO)
            } else {
                Outcome::Rejected(message)
            }
        },
        partly,
    )
}

async fn send_http(client: &reqwest::Client, settings: &Settings, request: Request) -> anyhow::Result<Outcome> {
    let mut body = match request {
        Request::Traces(message) => message.encode_to_vec(),
        Request::Logs(message) => message.encode_to_vec(),
    };
    let mut post = client.post(settings.endpoint.to_string()).header(header::CONTENT_TYPE, "application/x-protobuf");
    if settings.compresses {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body)?;
        (body, post) = (encoder.finish()?, post.header(header::CONTENT_ENCODING, "gzip"));
    }
    let mut response = post.body(body).send().await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    Ok(match status.as_u16() {
        // The replies for traces and for logs are the same on the wire.
        200..300 => {
            let reply =
                ExportTraceServiceResponse::decode(response.chunk().await.ok().flatten().unwrap_or_default()).unwrap_or_default();
            partly(reply.partial_success.map(|partial| (partial.rejected_spans, partial.error_message)))
        }
        408 | 429 | 502 | 503 | 504 => {
            let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            Outcome::Retry(status.to_string(), Duration::from_secs(seconds.unwrap_or(0).min(300)))
        }
        _ => Outcome::Rejected(status.to_string()),
    })
}
