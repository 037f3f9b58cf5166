//! The sinks that send spans and log records over OTLP.

mod encode;
mod settings;
mod transport;

use std::time::Duration;

use anyhow::Context;
use tracing::{info, warn};

pub use settings::Settings;

use self::transport::{Outcome, Transport};
use super::{Feed, RETRY};
use crate::model::printable;

const MAX_DELAY: Duration = Duration::from_secs(8);
/// The least time between two small requests.
const PACE: Duration = Duration::from_millis(500);

pub fn start(feed: Feed, settings: Settings) -> anyhow::Result<()> {
    let transport = Transport::new(&settings).context("cannot set up OTLP")?;
    feed.spawn(async move |feed| export(&feed, transport, &settings).await)?;
    Ok(())
}

async fn export(feed: &Feed, mut transport: Transport, settings: &Settings) {
    let (name, mut delay, mut complaint) = (settings.sink.name(), RETRY, None);
    loop {
        feed.ready().await;
        let (outcome, count, position) = match feed.read() {
            Ok((entries, position)) if entries.is_empty() => {
                feed.cursor.acknowledge(position, 0, 0);
                continue;
            }
            Ok((entries, position)) => (
                transport.send(settings, encode::request(settings.sink, &settings.resource, &entries)).await,
                entries.len(),
                position,
            ),
            Err(error) => (Outcome::Retry(error.to_string(), Duration::ZERO), 0, 0),
        };
        let (rejected, problem) = match &outcome {
            Outcome::Accepted(0, _) => (0, None),
            Outcome::Accepted(rejected, why) => (count.min(*rejected), Some(("the collector rejected part of a batch", why))),
            Outcome::Rejected(why) => (count, Some(("the collector rejected a batch for good, which is passed over", why))),
            Outcome::Retry(why, _) => (0, Some(("cannot reach the collector; the journal keeps its backlog", why))),
        };
        match problem {
            Some((what, why)) if complaint != Some(what) => warn!("{name}: {what}: {}", printable(why)),
            None if complaint.is_some() => info!("{name}: the collector accepts batches again"),
            _ => {}
        }
        complaint = problem.map(|problem| problem.0);
        if let Outcome::Retry(_, asked) = outcome {
            tokio::time::sleep(delay.max(asked)).await;
            delay = MAX_DELAY.min(delay * 2);
            continue;
        }
        feed.cursor.acknowledge(position, count - rejected, rejected);
        delay = RETRY;
        if count < 512 {
            tokio::time::sleep(PACE).await;
        }
    }
}
