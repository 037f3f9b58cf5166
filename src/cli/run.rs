//! `kubewhy run`

use std::{path::PathBuf, pin::pin, sync::Arc, time::Duration};

use anyhow::Context;
use tokio::{sync::oneshot, time::timeout};
use tracing::{info, warn};

use super::{
    flags::{Connection, Listeners, Scope, StreamOutput, refuse_misspelt_builtins},
    pipeline::Pipeline,
};
use crate::{
    clock,
    export::election::{Election, Leadership, LeaseHandle},
    journal::Location,
    model::Watches,
    source::{Discovery, Inbox, Pace, Source},
};

/// Leaves time to hand the Lease over within a pod's 30 seconds of grace.
const SHUTDOWN: Duration = Duration::from_secs(12);

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: StreamOutput,
    #[command(flatten)]
    listeners: Listeners,
    /// Where the journal is kept [default: a directory for the cluster under ~/.local/state/kubewhy]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
    /// Run as one of several replicas, of which the holder of this Lease exports
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = lease)]
    lease: Option<(String, String)>,
    /// This replica's name in the Lease, which must be its pod's [default: $HOSTNAME and the process id]
    #[arg(long, value_name = "NAME", env = "POD_NAME")]
    identity: Option<String>,
}

fn lease(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('/').filter(|(_, name)| !name.is_empty() && !name.contains('/'));
    let (namespace, name) = parts.ok_or("write it as NAMESPACE/NAME")?;
    Ok((crate::config::parse_namespace(namespace)?.into(), name.into()))
}

/// One directory to a cluster, so that switching contexts loses nothing.
pub fn default_state_dir(cluster_url: &str) -> anyhow::Result<PathBuf> {
    let stated = std::env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let base = stated
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")))
        .context("there is no home directory; give --state-dir")?;
    let address = cluster_url.split("://").last().unwrap_or_default().trim_end_matches('/');
    Ok(base.join("kubewhy").join(address.replace(|character: char| !character.is_ascii_alphanumeric() && character != '.', "-")))
}

impl Run {
    pub async fn execute(self) -> anyhow::Result<()> {
        let mut interruption = pin!(super::interruption()?);
        let config = Arc::new(self.scope.load()?);
        let reach = async {
            let cluster = self.connection.connect().await?;
            let discovery = Discovery::run(&cluster).await?;
            anyhow::Ok((cluster.identity().await, cluster, discovery))
        };
        let (identity, cluster, discovery) = tokio::select! {
            reached = reach => reached.or_else(|error| refuse_misspelt_builtins(&config).and(Err(error)))?,
            () = &mut interruption => return Ok(()),
        };
        Source::check(&config, &discovery)?;

        let directory = self.state_dir.map_or_else(|| default_state_dir(&cluster.url), Ok)?;
        let leadership = if self.lease.is_some() { Leadership::contested() } else { Leadership::default() };
        let replica = self
            .identity
            .unwrap_or_else(|| format!("{}_{}", std::env::var("HOSTNAME").unwrap_or("kubewhy".into()), std::process::id()));
        let lease = self.lease.map(|(namespace, name)| LeaseHandle::new(cluster.client.clone(), &namespace, name, replica));
        let had_predecessor = if let Some(lease) = &lease { lease.was_left().await } else { false };
        let location = Location { directory, is_durable: true, cluster: identity, had_predecessor };
        let mut pipeline = Pipeline::start(config.clone(), &location, self.output, leadership.clone(), clock::now())?;
        let watches = Watches::default();
        let (mut inbox, source) =
            Source::start(cluster.clone(), config, discovery, pipeline.engine.positions(), watches.clone()).await;
        let history = pipeline.serve(&self.listeners, watches).await?;
        info!(
            "watching {}; the journal is in {}, and its history on http://{history}",
            cluster.url,
            location.directory.display()
        );

        let (resign, resigning) = oneshot::channel::<()>();
        let election = lease.map(|lease| {
            let election = Election::new(lease, leadership, pipeline.progress.clone());
            tokio::spawn(election.run(async { drop(resigning.await) }))
        });

        tokio::select! {
            result = follow(&mut pipeline, &mut inbox) => result?,
            () = interruption => {}
        }
        source.abort();
        // What is still undecided stays in the journal, for the next start.
        let drained = timeout(SHUTDOWN, pipeline.drain()).await;
        drop(resign);
        if let Some(election) = election {
            election.await?;
        }
        match drained {
            Ok(result) => result.and(pipeline.close().await),
            Err(_) => {
                warn!("stopping with records still to deliver; the next start sends those that the journal holds");
                Ok(())
            }
        }
    }
}

/// Returns when the reader of standard output has gone.
async fn follow(pipeline: &mut Pipeline, inbox: &mut Inbox) -> anyhow::Result<()> {
    while !pipeline.stdout.has_ended() {
        let patience = pipeline.time_to_commit().min(pipeline.engine.next_wake().since(clock::now()));
        inbox.wait(patience, if pipeline.engine.needs_precise_times() { Pace::Brisk } else { Pace::Easy }).await;
        pipeline.advance(clock::now()).await?;
        inbox.deliver(|stream, observation| pipeline.observe(stream, observation));
        pipeline.commit_if_due().await?;
    }
    Ok(())
}
