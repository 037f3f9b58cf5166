//! Engine, journal and sinks, joined up for `run`, `replay` and `demo`.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use tokio::sync::{mpsc, oneshot};
use tracing::{info, warn};

use super::flags::{Listeners, StreamOutput};
use crate::{
    clock,
    config::Config,
    engine::{Engine, HashKey, Options},
    export::{Feed, election::Leadership, otlp, printer::Printer, stdout::Stdout},
    journal::{Checkpoint, Commit, Entries, Journal, Location, Progress, Retention, Sink},
    model::{Observation, Stream, Time, Watches},
    server::{self, probes::Health},
};

/// The inbox delivers in turns, so a busy journal commits after each long one, or every second short one.
const COMMIT_INTERVAL: Duration = Duration::from_millis(120);
/// Even with nothing new, so that sink positions are stored and old records go.
const IDLE_COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// Records and rows. A larger batch is committed at once, which bounds memory during a list.
const FULL_BATCH: usize = 500;
/// How long to wait at the end for a sink that makes no progress.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Pipeline {
    pub engine: Engine,
    pub progress: Arc<Progress>,
    pub leadership: Leadership,
    pub stdout: Stdout,
    entries: Entries,
    commits: mpsc::Sender<Commit>,
    writer: oneshot::Receiver<anyhow::Result<()>>,
    committed_at: Instant,
}

impl Pipeline {
    /// `start` is the engine's time to begin with.
    pub fn start(
        config: Arc<Config>,
        location: &Location,
        output: StreamOutput,
        leadership: Leadership,
        start: Time,
    ) -> anyhow::Result<Self> {
        let exporters = otlp::Settings::all(|name| std::env::var(name).ok(), &config.cluster)?;
        let sinks: Vec<Sink> = [Sink::Stdout].into_iter().chain(exporters.iter().map(|settings| settings.sink)).collect();
        let retention = Retention { age: config.retention_age, bytes: config.retention_bytes };
        let (journal, mut engine) = Journal::open(location, retention, &sinks, clock::now(), |journal| {
            let options = Options {
                key: HashKey(journal.key),
                spans: sinks.contains(&Sink::Traces),
                verbose: output.verbose,
                state_was_lost: journal.has_lost_state,
                will_resume: location.is_durable,
            };
            let mut engine = Engine::new(config.clone(), options);
            journal.load_state(|changes| engine.load(changes))?;
            Ok(engine)
        })?;
        engine.resume(start);

        let progress = journal.progress.clone();
        progress.update_series(engine.series().map(|(key, series)| (key, Some(series))));
        let feed = |index: usize| Feed::new(progress.clone(), progress.cursors[index].clone(), leadership.clone());
        let stdout = Stdout::start(feed(0)?, Printer::new(output.output.format, true))?;
        for (index, settings) in exporters.into_iter().enumerate() {
            otlp::start(feed(index + 1)?, settings)?;
        }
        let ((commits, receiver), (finished, writer)) = (mpsc::channel(1), oneshot::channel());
        std::thread::Builder::new().name("journal".into()).spawn(move || finished.send(journal.run(receiver)))?;
        Ok(Self {
            engine,
            progress,
            leadership,
            stdout,
            entries: Entries::default(),
            commits,
            writer,
            committed_at: Instant::now(),
        })
    }

    /// Returns the address of the history. If the usual port is taken, and the user asked for none, any port will do.
    pub async fn serve(&self, listeners: &Listeners, watches: Watches) -> anyhow::Result<SocketAddr> {
        let listener = server::bind(listeners.listen, "--listen").await?;
        info!("metrics are on http://{}/metrics", listener.local_addr()?);
        server::serve(
            listener,
            server::probes::router(Health { progress: self.progress.clone(), watches, leadership: self.leadership.clone() }),
        )?;
        let usual = SocketAddr::from(([127, 0, 0, 1], server::history::PORT));
        let listener = match server::bind(listeners.history_listen.unwrap_or(usual), "--history-listen").await {
            Err(_) if listeners.history_listen.is_none() => {
                server::bind(SocketAddr::new(usual.ip(), 0), "--history-listen").await?
            }
            listener => listener?,
        };
        let address = listener.local_addr()?;
        server::serve(listener, server::history::router(self.progress.directory.clone()))?;
        Ok(address)
    }

    /// Commits on the way, since a great many timers can be due at once.
    pub async fn advance(&mut self, now: Time) -> anyhow::Result<()> {
        while self.engine.step_towards(now) {
            self.encode_outputs();
            if self.entries.len() >= FULL_BATCH {
                self.commit().await?;
            }
        }
        Ok(())
    }

    pub fn observe(&mut self, stream: &Stream, observation: Observation) {
        self.engine.observe(stream, observation);
        self.encode_outputs();
    }

    fn encode_outputs(&mut self) {
        let now = self.engine.now();
        self.engine.take_outputs(|output| self.entries.push(output, now));
    }

    /// How long until `commit_if_due` has something to do.
    pub fn time_to_commit(&mut self) -> Duration {
        self.encode_outputs();
        let interval = match self.entries.len() + self.engine.batch_size() {
            0 => IDLE_COMMIT_INTERVAL,
            FULL_BATCH.. => Duration::ZERO,
            _ => COMMIT_INTERVAL,
        };
        interval.saturating_sub(self.committed_at.elapsed())
    }

    pub async fn commit_if_due(&mut self) -> anyhow::Result<()> {
        if self.time_to_commit().is_zero() { self.commit().await } else { Ok(()) }
    }

    /// Waits while the journal is behind. If that is cancelled, the batch stays here.
    pub async fn commit(&mut self) -> anyhow::Result<()> {
        self.encode_outputs();
        let Ok(slot) = self.commits.reserve().await else {
            return outcome(&mut self.writer).await.and(Err(anyhow!("the journal has closed")));
        };
        let now = self.engine.now();
        let checkpoint = self.leadership.is_contested().then(|| Checkpoint::new(now, self.engine.revisions()));
        slot.send(Commit { entries: self.entries.take(), batch: self.engine.take_batch(), now, checkpoint });
        self.committed_at = Instant::now();
        Ok(())
    }

    /// Commits all that the engine has. The queue holds one commit and the writer another, so two more push it through.
    pub async fn flush(&mut self) -> anyhow::Result<()> {
        for _ in 0..3 {
            self.commit().await?;
        }
        Ok(())
    }

    /// Waits until no sink is more than `slack` entries behind. A collector that makes no progress is given up on;
    /// standard output is waited for until its reader goes. Says whether that is still there.
    pub async fn let_sinks_catch_up(&mut self, slack: i64, sinks: &[Sink]) -> bool {
        for cursor in self.progress.cursors.iter().filter(|cursor| sinks.contains(&cursor.sink)) {
            let mut last = (cursor.position(), Instant::now());
            while self.leadership.is_held() && self.progress.backlog(cursor) > slack && !self.stdout.has_ended() {
                if cursor.position() != last.0 {
                    last = (cursor.position(), Instant::now());
                } else if cursor.sink != Sink::Stdout && last.1.elapsed() > PATIENCE {
                    warn!(
                        "{} has not taken the last {} entries of the journal",
                        cursor.sink.name(),
                        self.progress.backlog(cursor)
                    );
                    break;
                }
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        !self.stdout.has_ended()
    }

    /// Gets everything out, and stores how far that went.
    pub async fn drain(&mut self) -> anyhow::Result<()> {
        self.flush().await?;
        self.let_sinks_catch_up(0, &[Sink::Stdout, Sink::Traces, Sink::Logs]).await;
        self.stdout.finish().await;
        self.flush().await
    }

    pub async fn close(mut self) -> anyhow::Result<()> {
        drop(self.commits);
        outcome(&mut self.writer).await
    }
}

/// Why the journal's thread ended. It can tell that only once.
async fn outcome(writer: &mut oneshot::Receiver<anyhow::Result<()>>) -> anyhow::Result<()> {
    if writer.is_terminated() { Ok(()) } else { writer.await? }
}
