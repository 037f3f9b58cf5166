//! Flags that several commands share.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::bail;
use clap::Args;

use crate::{
    config::{self, Config, KindSpec, Selector},
    export::printer::Format,
    model::{Resource, Text},
    source::{Cluster, documents},
};

#[derive(Args, Default)]
pub struct ConfigFile {
    /// A YAML file with the kinds to watch and the rules for them
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn load(&self) -> anyhow::Result<Config> {
        let text = self.config.as_deref().map(documents::read_text).transpose()?.unwrap_or_default();
        let name = self.config.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
        config::parse(&name, &text).map_err(anyhow::Error::msg)
    }
}

/// For where there is no cluster to ask which kinds exist.
pub fn refuse_misspelt_builtins(config: &Config) -> anyhow::Result<()> {
    let builtins: Vec<Resource> = Resource::builtins().collect();
    let unknown = config.named_kinds().filter(|spec| !builtins.iter().any(|builtin| spec.matches(builtin)) && spec.is_long());
    unknown.filter_map(|spec| spec.misspelling(&builtins)).next().map_or(Ok(()), |message| bail!(message))
}

/// What to report. Each of these replaces its counterpart in the config file.
#[derive(Args, Default)]
pub struct Scope {
    #[command(flatten)]
    file: ConfigFile,
    /// A kind to report: sts, stacks.pulumi.com, pulumi.com/v1/Stack, '*.pulumi.com' or defaults. Repeatable
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    watch: Vec<KindSpec>,
    /// Watch only this namespace. Repeatable
    #[arg(short, long, value_delimiter = ',', value_parser = config::parse_namespace)]
    namespace: Vec<Text>,
    /// Report only objects with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// The cluster's name, for records and spans
    #[arg(long, value_name = "NAME")]
    cluster: Option<Text>,
}

impl Scope {
    pub fn load(self) -> anyhow::Result<Config> {
        let mut config = self.file.load()?;
        if !self.watch.is_empty() {
            config.watch = self.watch;
        }
        if !self.namespace.is_empty() {
            config.include_namespaces = self.namespace;
        }
        config.selector = self.selector.unwrap_or_default();
        config.cluster = self.cluster.unwrap_or(config.cluster);
        Ok(config)
    }
}

#[derive(Args, Clone, Copy, Default)]
pub struct Output {
    /// How to print records [default: events at a terminal, json otherwise]
    #[arg(short = 'o', long = "output", value_name = "FORMAT", ignore_case = true)]
    pub format: Option<Format>,
}

#[derive(Args, Clone, Copy, Default)]
pub struct StreamOutput {
    #[command(flatten)]
    pub output: Output,
    /// Also print every watch event with its diff, noise included
    #[arg(short, long)]
    pub verbose: bool,
}

#[derive(Args)]
pub struct Connection {
    /// [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long)]
    context: Option<String>,
}

impl Connection {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        Cluster::connect(self.kubeconfig.as_deref(), self.context.clone()).await
    }
}

#[derive(Args)]
pub struct Listeners {
    /// Where to serve /metrics, /livez and /readyz
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9464", value_parser = address)]
    pub listen: SocketAddr,
    /// Where to serve history, on loopback only [default: 127.0.0.1:9465]
    #[arg(long, value_name = "ADDR", value_parser = loopback_address)]
    pub history_listen: Option<SocketAddr>,
}

/// Also takes `:9464` for all interfaces, and `localhost:9464`.
fn address(text: &str) -> Result<SocketAddr, String> {
    let full = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.replace("localhost:", "127.0.0.1:") };
    full.parse().map_err(|_| "write an IP address and a port, such as 127.0.0.1:9464".into())
}

pub fn loopback_address(text: &str) -> Result<SocketAddr, String> {
    let refusal = "history holds every namespace's records, so it is served on loopback only; reach it with `kubewhy ui`";
    Some(address(text)?).filter(|address| address.ip().is_loopback()).ok_or(refusal.into())
}

/// Splits `sts/db` or `apps/v1/StatefulSet/db`.
pub fn kind_and_name(text: &str) -> Result<(KindSpec, Text), String> {
    let parts = text.rsplit_once('/').filter(|(_, name)| !name.is_empty());
    let (kind, name) = parts.ok_or_else(|| format!("{text:?} is not KIND/NAME, as in sts/db"))?;
    Ok((kind.parse()?, name.into()))
}
