//! `kubewhy demo`

use tracing::info;

use super::{
    flags::{Listeners, Scope, StreamOutput},
    replay::Player,
};
use crate::{
    export::{history, line},
    journal::Reader,
    model::Watches,
};

/// Made on a real cluster by lab/record_demo.py.
const RECORDING: &[u8] = include_bytes!("demo.jsonl.gz");

#[derive(clap::Args)]
pub struct Demo {
    #[command(flatten)]
    output: StreamOutput,
    #[command(flatten)]
    listeners: Listeners,
}

impl Demo {
    pub async fn execute(self) -> anyhow::Result<()> {
        let interruption = super::interruption()?;
        let mut player = Player::new(Scope::default().load()?, None, self.output)?;
        let directory = player.pipeline.progress.directory.clone();
        let history = player.pipeline.serve(&self.listeners, Watches::default()).await?;
        player.play(flate2::read::GzDecoder::new(RECORDING), super::interruption()?).await?;
        let notable = history::search(&Reader::open(&directory)?, &Default::default())?;
        info!("that was a rollout, a drain, a scale-down and a rollout that failed, recorded on a real cluster. In short:");
        notable.items.iter().for_each(|item| info!("  {}", line::sentence(&item.record)));
        info!("see the timeline on http://{history}, or ask: kubewhy explain pod/db-2 --state-dir {}", directory.display());
        info!("Ctrl-C ends the demo");
        interruption.await;
        player.pipeline.close().await
    }
}
