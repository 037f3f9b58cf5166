//! `kubewhy replay`

use std::{io::Read, path::PathBuf, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use futures::{FutureExt, future::FusedFuture};
use tempfile::TempDir;
use tracing::warn;

use super::{
    flags::{Scope, StreamOutput, refuse_misspelt_builtins},
    pipeline::Pipeline,
};
use crate::{
    config::Config,
    export::election::Leadership,
    journal::{Location, Sink},
    model::{Observation, Time, printable},
    source::{
        documents,
        recording::{self, Recording},
    },
};

/// How far a slow reader of standard output may fall behind before the replay waits for it.
const SLACK: i64 = 20_000;

#[derive(clap::Args)]
pub struct Replay {
    /// The recording, or - for standard input. A `time` on each event drives the clock
    file: PathBuf,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: StreamOutput,
    /// Keep the journal here, for `explain` and `ui` [default: a temporary directory]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

pub struct Player {
    pub pipeline: Pipeline,
    recording: Recording,
    _temporary: Option<TempDir>,
}

impl Player {
    pub fn new(config: Config, state_dir: Option<PathBuf>, output: StreamOutput) -> anyhow::Result<Self> {
        let temporary = state_dir
            .is_none()
            .then(|| TempDir::with_prefix("kubewhy-"))
            .transpose()
            .context("cannot make a temporary directory")?;
        let directory = state_dir.or_else(|| Some(temporary.as_ref()?.path().into())).unwrap_or_default();
        let (config, location) =
            (Arc::new(config), Location { directory, is_durable: temporary.is_none(), cluster: None, had_predecessor: false });
        let mut pipeline = Pipeline::start(config.clone(), &location, output, Leadership::default(), Time::default())?;
        pipeline.engine.take_all_as_current();
        Ok(Self { pipeline, recording: Recording::new(config), _temporary: temporary })
    }

    /// Plays `input` to its end, or until `stop`, and gets all records out. Returns how many events were read and refused.
    pub async fn play(
        &mut self,
        input: impl Read + Send + 'static,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<(u64, u64)> {
        let (mut counts, mut stop) = ((0, 0), pin!(stop.fuse()));
        let fed = tokio::select! {
            result = self.feed(input, &mut counts) => result,
            () = &mut stop => Ok(()),
        };
        // What was read before an error is still worth having.
        self.pipeline.engine.finish();
        let give_up = async {
            if !stop.is_terminated() {
                stop.await;
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        };
        tokio::select! {
            result = self.pipeline.drain() => fed.and(result).map(|()| counts),
            () = give_up => bail!("stopped before all records were out"),
        }
    }

    async fn feed(&mut self, input: impl Read + Send + 'static, (read, refused): &mut (u64, u64)) -> anyhow::Result<()> {
        let (pipeline, mut chunks) = (&mut self.pipeline, recording::read(input));
        while pipeline.let_sinks_catch_up(SLACK, &[Sink::Stdout]).await {
            match tokio::time::timeout(pipeline.time_to_commit(), chunks.recv()).await {
                Ok(None) => break,
                Ok(Some(frames)) => {
                    for frame in &frames.context("cannot read the recording")? {
                        let (time, stream, observation) = self.recording.observation(frame);
                        *read += 1;
                        if let Observation::Refused(_, why) = &observation {
                            *refused += 1;
                            (*refused <= 10).then(|| warn!("skipping an event: {}", printable(why)));
                        }
                        pipeline.advance(time).await?;
                        pipeline.observe(stream, observation);
                    }
                }
                // A live pipe with no times of its own goes by the clock.
                Err(_) if *read > *refused => pipeline.advance(self.recording.now()).await?,
                Err(_) => {}
            }
            pipeline.commit_if_due().await?;
        }
        Ok(())
    }
}

impl Replay {
    pub async fn execute(self) -> anyhow::Result<()> {
        let (config, interruption) = (self.scope.load()?, pin!(super::interruption()?));
        refuse_misspelt_builtins(&config)?;
        let input = documents::open(&self.file)?;
        let mut player = Player::new(config, self.state_dir, self.output)?;
        let (read, refused) = player.play(input, interruption).await?;
        ensure!(
            read == 0 || refused < read,
            "{} holds no watch events; record them with `kubectl get KIND -w --output-watch-events -o json`",
            self.file.display()
        );
        if read > 0 && !player.recording.has_reported_kinds() {
            warn!("the recording holds none of the kinds to report; name them with --watch");
        }
        player.pipeline.close().await
    }
}
