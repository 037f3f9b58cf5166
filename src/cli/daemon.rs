//! Finds the installed daemon and reaches its history by port-forward, so that Kubernetes RBAC decides who may read it.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Pod};
use kube::{Api, Client, api::ListParams};
use tokio::net::{TcpListener, TcpStream};
use tracing::warn;

use super::flags::Connection;
use crate::{
    export::election::LABEL,
    journal::Reader,
    model::{Text, join_some},
    server::history::PORT,
    source::{Cluster, unreachable_cluster},
};

const ASK_FOR_ACCESS: &str = "ask an administrator to bind you to kubewhy's history Role, as docs/history.md shows";

/// Where to read history from.
#[derive(clap::Args)]
pub struct Whereabouts {
    /// Read this journal directly, with no cluster
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The namespace that kubewhy is installed in [default: found by its Lease]
    #[arg(long, value_name = "NAMESPACE", value_parser = crate::config::parse_namespace)]
    daemon_namespace: Option<Text>,
    #[command(flatten)]
    connection: Connection,
}

pub enum History {
    Directory(PathBuf),
    Daemon(Daemon),
}

#[derive(Clone)]
pub struct Daemon {
    client: Client,
    namespace: String,
    lease: String,
}

impl Whereabouts {
    /// Also gives the namespace of the kubeconfig context, if a cluster was asked.
    pub async fn find(self) -> anyhow::Result<(History, Option<String>)> {
        if let Some(directory) = self.state_dir {
            return Ok((History::Directory(directory), None));
        }
        let cluster = self.connection.connect().await?;
        let namespace = Some(cluster.client.default_namespace().to_owned());
        let found = Daemon::find(&cluster, self.daemon_namespace.as_deref()).await;
        // A `kubewhy run` on this machine has no Lease, but it has the default state directory.
        let local = super::run::default_state_dir(&cluster.url)
            .ok()
            .filter(|directory| self.daemon_namespace.is_none() && Reader::open(directory).is_ok());
        match (found, local) {
            (Ok(None), Some(directory)) => Ok((History::Directory(directory), namespace)),
            (Ok(None), None) => bail!(
                "found no kubewhy in this cluster: no Lease is labelled {}={}. Install the chart, or read a journal with --state-dir",
                LABEL.0,
                LABEL.1
            ),
            (Ok(Some(daemon)), _) => Ok((History::Daemon(daemon), namespace)),
            (Err(error), _) => Err(error),
        }
    }
}

impl Daemon {
    async fn find(cluster: &Cluster, namespace: Option<&str>) -> anyhow::Result<Option<Self>> {
        let (client, selector) = (&cluster.client, ListParams::default().labels(&format!("{}={}", LABEL.0, LABEL.1)));
        let scopes =
            namespace.map_or(vec![None, Some("kubewhy"), Some(client.default_namespace())], |namespace| vec![Some(namespace)]);
        let mut was_refused = false;
        for scope in scopes {
            let api: Api<Lease> =
                scope.map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace));
            let leases = match api.list(&selector).await {
                Ok(leases) => leases.items,
                Err(kube::Error::Api(status)) if status.code == 403 => {
                    was_refused = true;
                    continue;
                }
                Err(error) => return Err(unreachable_cluster(&format!("tried {} ({error})", cluster.url))),
            };
            // An uninstalled release leaves its Lease behind, with no holder.
            let is_held = |lease: &Lease| holder(lease).is_some();
            let candidates: Vec<_> = leases
                .iter()
                .filter(|lease| is_held(lease) || !leases.iter().any(is_held))
                .map(|lease| &lease.metadata)
                .collect();
            let namespace_of = |metadata: &kube::api::ObjectMeta| metadata.namespace.clone().unwrap_or_default();
            match candidates[..] {
                [] if scope.is_none() => return Ok(None),
                [] => {}
                [only] => {
                    return Ok(Some(Self {
                        client: client.clone(),
                        namespace: namespace_of(only),
                        lease: only.name.clone().unwrap_or_default(),
                    }));
                }
                _ => bail!(
                    "kubewhy is installed in {}; choose one with --daemon-namespace",
                    join_some(candidates.into_iter().map(namespace_of), 8)
                ),
            }
        }
        anyhow::ensure!(!was_refused, "looking for kubewhy's Lease is forbidden; {ASK_FOR_ACCESS}, and give --daemon-namespace");
        Ok(None)
    }

    /// To whichever pod leads now.
    async fn open(&self) -> anyhow::Result<impl tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin + use<>> {
        let by_name = ListParams::default().fields(&format!("metadata.name={}", self.lease));
        let leases = Api::<Lease>::namespaced(self.client.clone(), &self.namespace).list(&by_name).await?;
        let pod = leases
            .iter()
            .find_map(holder)
            .with_context(|| format!("kubewhy in namespace {} has no leader; check that its pods run", self.namespace))?;
        let mut forwarder =
            Api::<Pod>::namespaced(self.client.clone(), &self.namespace).portforward(pod, &[PORT]).await.map_err(|error| {
                let is_forbidden = format!("{error:?}").contains("403");
                if is_forbidden {
                    anyhow!("a port-forward to pod {pod} is forbidden; {ASK_FOR_ACCESS}")
                } else {
                    anyhow!("cannot reach kubewhy's pod {pod}: {error}")
                }
            })?;
        forwarder.take_stream(PORT).context("the port-forward has no stream")
    }

    /// Fails now if the daemon cannot be reached. Then passes each connection on to it, in the background.
    pub async fn forward(self, listener: TcpListener) -> anyhow::Result<()> {
        let mut opened = Some(self.open().await?);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (daemon, first) = (self.clone(), opened.take());
                tokio::spawn(async move {
                    let upstream = if let Some(first) = first { Ok(first) } else { daemon.open().await };
                    match upstream {
                        Ok(upstream) => relay(client, upstream).await,
                        Err(error) => warn!("{error:#}"),
                    }
                });
            }
        });
        Ok(())
    }
}

async fn relay(mut client: TcpStream, mut upstream: impl tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin) {
    // Either side may hang up at any time, and the client then tells its user.
    let _ = tokio::io::copy_bidirectional(&mut client, &mut upstream).await;
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().and_then(|holder| holder.split('_').next()).filter(|pod| !pod.is_empty())
}
