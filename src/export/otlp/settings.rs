//! The standard `OTEL_*` variables.

use std::time::Duration;

use anyhow::{Context, bail};
use http::{HeaderMap, HeaderName, Uri};

use crate::journal::Sink;

#[derive(Clone, Debug)]
pub struct Settings {
    pub sink: Sink,
    pub endpoint: Uri,
    pub is_grpc: bool,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub compresses: bool,
    /// PEM. Without it, the system's roots are trusted.
    pub certificate: Option<Vec<u8>>,
    /// The client's certificate and key, as PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub resource: Vec<(String, String)>,
}

fn pairs(name: &str, text: &str) -> anyhow::Result<Vec<(String, String)>> {
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
        let (key, value) =
            pair.split_once('=').with_context(|| format!("{name} must be key=value pairs, separated by commas"))?;
        Ok((key.trim().to_owned(), percent_encoding::percent_decode_str(value.trim()).decode_utf8_lossy().into_owned()))
    });
    pairs.collect()
}

impl Settings {
    /// The signals that are switched on. Traces are as soon as they have an endpoint; logs only when asked for.
    pub fn all(variable: impl Fn(&str) -> Option<String>, cluster: &str) -> anyhow::Result<Vec<Self>> {
        let variable = |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let says = |name: &str, word: &str| {
            variable(name).map(|value| value.split(',').any(|found| found.trim().eq_ignore_ascii_case(word)))
        };
        if says("OTEL_SDK_DISABLED", "true") == Some(true) {
            return Ok(Vec::new());
        }
        let mut resource =
            vec![("service.name".into(), "kubewhy".into()), ("service.version".into(), env!("CARGO_PKG_VERSION").into())];
        resource.extend((!cluster.is_empty()).then(|| ("k8s.cluster.name".into(), cluster.into())));
        resource.extend(pairs("OTEL_RESOURCE_ATTRIBUTES", &variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default())?);
        resource.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name)));
        let resource: Vec<_> = resource.into_iter().collect::<std::collections::BTreeMap<_, _>>().into_iter().collect();

        let wants_logs = says("OTEL_LOGS_EXPORTER", "otlp").unwrap_or(variable("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT").is_some());
        let signals =
            [(Sink::Traces, "TRACES", says("OTEL_TRACES_EXPORTER", "otlp").unwrap_or(true)), (Sink::Logs, "LOGS", wants_logs)];
        let wanted = signals.into_iter().filter(|signal| signal.2);
        wanted.filter_map(|(sink, signal, _)| Self::read(&variable, sink, signal, &resource).transpose()).collect()
    }

    fn read(
        variable: &impl Fn(&str) -> Option<String>,
        sink: Sink,
        signal: &str,
        resource: &[(String, String)],
    ) -> anyhow::Result<Option<Self>> {
        let setting = |suffix: &str| {
            let names = [format!("OTEL_EXPORTER_OTLP_{signal}_{suffix}"), format!("OTEL_EXPORTER_OTLP_{suffix}")];
            names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
        };
        let choice = |suffix: &str, no: &str, yes: &str| match setting(suffix) {
            Some((_, value)) if value.eq_ignore_ascii_case(yes) => Ok(true),
            Some((name, value)) if !value.eq_ignore_ascii_case(no) => bail!("{name} is {value:?}, and must be {no} or {yes}"),
            _ => Ok(false),
        };
        let file = |suffix: &str| {
            setting(suffix)
                .map(|(name, path)| std::fs::read(&path).with_context(|| format!("{name}: cannot read {path}")))
                .transpose()
        };

        let Some((name, mut endpoint)) = setting("ENDPOINT") else { return Ok(None) };
        let is_grpc = choice("PROTOCOL", "http/protobuf", "grpc")?;
        if !endpoint.contains("://") {
            endpoint.insert_str(0, if choice("INSECURE", "false", "true")? { "http://" } else { "https://" });
        }
        if !is_grpc && !name.contains(signal) {
            endpoint = format!("{}/v1/{}", endpoint.trim_end_matches('/'), signal.to_lowercase());
        }
        let endpoint = endpoint.parse().ok().filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let mut headers = HeaderMap::new();
        if let Some((name, text)) = setting("HEADERS") {
            for (key, value) in pairs(&name, &text)? {
                let invalid = || format!("{name} holds a header that HTTP does not allow");
                headers.append(HeaderName::try_from(key).with_context(invalid)?, value.parse().with_context(invalid)?);
            }
        }
        let timeout = setting("TIMEOUT")
            .map(|(name, value)| value.parse().with_context(|| format!("{name} must be a number of milliseconds")));
        Ok(Some(Self {
            sink,
            endpoint: endpoint.with_context(|| format!("{name} is not an http or https URL"))?,
            is_grpc,
            headers,
            timeout: Duration::from_millis(timeout.transpose()?.filter(|millis| *millis > 0).unwrap_or(10_000)),
            compresses: choice("COMPRESSION", "none", "gzip")?,
            certificate: file("CERTIFICATE")?,
            identity: file("CLIENT_CERTIFICATE")?.zip(file("CLIENT_KEY")?),
            resource: resource.to_vec(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints(variables: &[(&str, &str)]) -> anyhow::Result<Vec<String>> {
        let variable =
            |name: &str| variables.iter().find(|pair| format!("OTEL_{}", pair.0) == name).map(|pair| pair.1.to_owned());
        Ok(Settings::all(variable, "")?.iter().map(|settings| settings.endpoint.to_string()).collect())
    }

    #[test]
    fn only_the_general_endpoint_gets_a_signals_path() {
        assert!(endpoints(&[]).unwrap().is_empty());
        let general = ("EXPORTER_OTLP_ENDPOINT", "http://c:4318/otlp/");
        assert_eq!(endpoints(&[general]).unwrap(), ["http://c:4318/otlp/v1/traces"]);
        let both = endpoints(&[general, ("EXPORTER_OTLP_TRACES_ENDPOINT", "http://t/in"), ("LOGS_EXPORTER", "otlp")]);
        assert_eq!(both.unwrap(), ["http://t/in", "http://c:4318/otlp/v1/logs"]);
        assert!(endpoints(&[general, ("SDK_DISABLED", "TRUE")]).unwrap().is_empty());
    }

    #[test]
    fn an_unknown_protocol_is_named() {
        let error = endpoints(&[("EXPORTER_OTLP_ENDPOINT", "c:4317"), ("EXPORTER_OTLP_PROTOCOL", "http/json")]).unwrap_err();
        assert_eq!(error.to_string(), "OTEL_EXPORTER_OTLP_PROTOCOL is \"http/json\", and must be http/protobuf or grpc");
    }
}
