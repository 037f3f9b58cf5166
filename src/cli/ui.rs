//! `kubewhy ui`

use std::net::SocketAddr;

use tracing::info;

use super::{
    daemon::{History, Whereabouts},
    flags::loopback_address,
};
use crate::{journal::Reader, server};

#[derive(clap::Args)]
pub struct Ui {
    /// Where to serve the page, on loopback only
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9466", value_parser = loopback_address)]
    listen: SocketAddr,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

impl Ui {
    pub async fn execute(self) -> anyhow::Result<()> {
        let (history, _) = self.whereabouts.find().await?;
        let listener = server::bind(self.listen, "--listen").await?;
        let address = listener.local_addr()?;
        match history {
            History::Directory(directory) => {
                Reader::open(&directory).and_then(|_| Ok(server::serve(listener, server::history::router(directory))?))?
            }
            History::Daemon(daemon) => daemon.forward(listener).await?,
        }
        let interruption = super::interruption()?;
        info!("the timeline is on http://{address}; Ctrl-C ends it");
        interruption.await;
        Ok(())
    }
}
