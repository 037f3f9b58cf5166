//! One stream's loop: list in pages, watch from there, resume after any break, and list again only when that fails.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use kube::runtime::{utils::Backoff, watcher::DefaultBackoff};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tracing::{info, warn};

use super::{
    api::{Cluster, Failure, ListMetadata, collection_url, next_chunk},
    event::WatchEvent,
    frames::{Framer, Layout},
    inbox::{Content, Outbox},
    too_large,
};
use crate::{
    clock,
    model::{Builtin, GapReason, Observation, Stream, Text, Time, WatchHealth, WatchState, Watches},
};

const PAGE_SIZE: &str = "500";
/// The server ends each watch after this, which proves the connection alive even if the kind is quiet.
const WATCH_SECONDS: u64 = 60;
/// A watch that is going to be refused inside a 200 is refused at once.
const REFUSAL_WINDOW: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(10);
const GONE: u16 = 410;
const ENDED_AT_ONCE: u16 = 200;

pub struct Watch {
    cluster: Cluster,
    stream: Arc<Stream>,
    outbox: Outbox,
    watches: Watches,
    lists: Arc<Semaphore>,
    key: Text,
    backoff: DefaultBackoff,
    position: Option<Text>,
    /// The latest event. Only when the watch ends is its revision needed here, so only then is it decoded a second time.
    last_event: Option<Bytes>,
    gap_reason: GapReason,
}

#[derive(Deserialize)]
struct Envelope {
    metadata: ListMetadata,
}

impl Watch {
    pub fn new(cluster: Cluster, stream: Arc<Stream>, outbox: Outbox, watches: Watches, lists: Arc<Semaphore>) -> Self {
        let (key, kind) = (stream.key(), stream.resource.kind.clone());
        let (namespace, state, problem) = (stream.namespace.clone(), WatchState::Listing, String::new());
        let health = WatchHealth {
            group: kind.group,
            kind: kind.name,
            namespace,
            state,
            problem,
            contact: clock::now(),
            has_answered: false,
        };
        watches.lock().insert(key.clone(), health);
        let (backoff, gap_reason) = (DefaultBackoff::default(), GapReason::ScopeChanged);
        Self { cluster, stream, outbox, watches, lists, key, backoff, position: None, last_event: None, gap_reason }
    }

    pub async fn run(mut self, position: Option<Text>, absent_at: Option<Time>) {
        self.position = position;
        self.signal(Observation::Interrupted).await;
        let (mut is_position_proven, mut failures) = (false, 0);
        loop {
            let began = Instant::now();
            let result = self.cycle(is_position_proven, absent_at).await;
            if let Some(event) = self.last_event.take() {
                self.position = WatchEvent::decode(&event)
                    .ok()
                    .map(|event| event.object.metadata.resource_version)
                    .filter(|found| !found.is_empty());
            }
            // Only a watch that ran its full time shows that the server behind it was not replaced.
            is_position_proven = result.is_ok() && began.elapsed().as_secs() + 5 >= WATCH_SECONDS;
            if began.elapsed() > MAX_DELAY {
                failures = 0;
                self.backoff.reset();
            }
            let Err(failure) = result else {
                if is_position_proven {
                    self.signal(Observation::Alive { revision: None }).await;
                    self.report(WatchState::Watching, String::new());
                }
                tokio::time::sleep(Duration::from_millis(500).saturating_sub(began.elapsed())).await;
                continue;
            };
            self.signal(Observation::Interrupted).await;
            failures += 1;
            if failure.code == GONE {
                (self.position, self.gap_reason) = (None, GapReason::Expired);
            }
            // A first 410 or 429 is routine: a new custom resource is throttled while its storage starts.
            if failures > 2 || !matches!(failure.code, GONE | 429 | ENDED_AT_ONCE) {
                self.report_failure(&failure);
            }
            let delay = if failure.code == GONE && failures == 1 {
                Duration::ZERO
            } else {
                self.backoff.next().unwrap_or(MAX_DELAY).min(MAX_DELAY)
            };
            tokio::time::sleep(delay.max(failure.retry_after)).await;
        }
    }

    async fn cycle(&mut self, is_position_proven: bool, absent_at: Option<Time>) -> Result<(), Failure> {
        // From a position in the future, a watch stays open and silent for ever.
        if let Some(position) =
            self.position.as_ref().filter(|_| !is_position_proven).and_then(|position| position.parse::<u64>().ok())
            && self.page(&[("limit", "1")], false).await?.resource_version.parse::<u64>().is_ok_and(|current| current < position)
        {
            (self.position, self.gap_reason) = (None, GapReason::PositionInFuture);
        }
        let position = match self.position.clone() {
            Some(position) => position,
            None => self.list(absent_at).await?,
        };
        self.position = Some(position.clone());
        self.watch(&position).await
    }

    fn is_evidence_of(&self, builtin: Builtin) -> bool {
        !self.stream.reported && self.stream.resource.kind.builtin() == Some(builtin)
    }

    /// As mere evidence, only StatefulSets' pods are needed.
    fn selector(&self) -> (&'static str, &'static str) {
        ("labelSelector", if self.is_evidence_of(Builtin::Pod) { "statefulset.kubernetes.io/pod-name" } else { "" })
    }

    async fn request(&self, query: &[(&str, &str)]) -> Result<kube::client::Body, Failure> {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(query.iter().filter(|pair| !pair.1.is_empty())).finish();
        let url = format!("{}?{query}", collection_url(&self.stream.resource, &self.stream.namespace));
        Ok(self.cluster.get(&url, &[]).await?.into_body())
    }

    async fn list(&mut self, absent_at: Option<Time>) -> Result<Text, Failure> {
        let lists = self.lists.clone();
        let _turn = lists.acquire().await;
        self.signal(Observation::ListStarted { reason: self.gap_reason, absent_at }).await;
        // Past Events explain nothing that is still to come.
        let wants_items = !self.is_evidence_of(Builtin::Event);
        let mut page = ListMetadata::default();
        loop {
            let query = [("limit", if wants_items { PAGE_SIZE } else { "1" }), ("continue", &page.r#continue), self.selector()];
            page = self.page(&query, wants_items).await?;
            if page.r#continue.is_empty() || !wants_items {
                self.signal(Observation::ListFinished { revision: page.resource_version.clone() }).await;
                self.report(WatchState::Watching, String::new());
                return Ok(page.resource_version);
            }
        }
    }

    async fn page(&self, query: &[(&str, &str)], wants_items: bool) -> Result<ListMetadata, Failure> {
        let mut body = self.request(query).await?;
        let (mut framer, mut frames) = (Framer::new(Layout::Items), Vec::new());
        while let Some(chunk) = next_chunk(&mut body).await? {
            framer.push(&chunk, &mut frames);
            for frame in frames.drain(..).filter(|_| wants_items) {
                self.outbox.send(&self.stream, frame.bytes.map_or_else(|| Content::Signal(too_large()), Content::Item)).await;
            }
        }
        serde_json::from_slice::<Envelope>(&framer.envelope)
            .map(|envelope| envelope.metadata)
            .map_err(|error| Failure::new(0, format!("the list is incomplete: {error}")))
    }

    async fn watch(&mut self, position: &str) -> Result<(), Failure> {
        let seconds = WATCH_SECONDS.to_string();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("resourceVersion", position),
            self.selector(),
        ];
        let mut body = self.request(&query).await?;
        let (mut framer, mut frames) = (Framer::new(Layout::Lines), Vec::new());
        let mut reported_at = None;
        loop {
            let chunk = match reported_at {
                Some(_) => next_chunk(&mut body).await?,
                None => tokio::time::timeout(REFUSAL_WINDOW, next_chunk(&mut body)).await.unwrap_or(Ok(Some(Bytes::new())))?,
            };
            // A line that was cut off is sent again when we resume.
            let Some(chunk) = chunk else {
                return reported_at.map(drop).ok_or_else(|| Failure::new(ENDED_AT_ONCE, "the watch ended at once"));
            };
            framer.push(&chunk, &mut frames);
            for frame in frames.drain(..) {
                let event = frame.bytes.map(Bytes::from);
                event.as_deref().and_then(error_in).map_or(Ok(()), Err)?;
                self.last_event = Some(event.clone().unwrap_or_default());
                self.outbox.send(&self.stream, event.map_or_else(|| Content::Signal(too_large()), Content::Event)).await;
            }
            if reported_at.is_none() {
                self.signal(Observation::Opened).await;
            }
            if reported_at.is_none_or(|time: Instant| time.elapsed().as_secs() >= 1) {
                reported_at = Some(Instant::now());
                self.report(WatchState::Watching, String::new());
            }
        }
    }

    async fn signal(&self, observation: Observation<'static>) {
        self.outbox.send(&self.stream, Content::Signal(observation)).await;
    }

    fn report_failure(&self, failure: &Failure) {
        let (resource, namespace) = (&self.stream.resource, &self.stream.namespace);
        let name = if namespace.is_empty() {
            resource.full_name().into()
        } else {
            format!("{} in namespace {namespace}", resource.full_name())
        };
        let (state, problem) = match failure.code {
            403 => {
                let rule = format!(
                    r#"{{apiGroups: ["{}"], resources: ["{}"], verbs: ["list", "watch"]}}"#,
                    resource.kind.group, resource.plural
                );
                let role = if namespace.is_empty() { "ClusterRole" } else { "Role" };
                let purpose = if self.stream.reported { "" } else { ", which is evidence for deletion reasons," };
                (
                    WatchState::Forbidden,
                    format!("reading {name}{purpose} is forbidden; add this rule to kubewhy's {role}: {rule}"),
                )
            }
            404 => (WatchState::Missing, format!("the cluster no longer serves {name}")),
            503 => (WatchState::Unavailable, format!("{name} is unavailable, and will be retried: {failure}")),
            _ => (WatchState::Retrying, format!("cannot watch {name}, and will retry: {failure}")),
        };
        self.report(state, problem);
    }

    /// Says it once for each change of state.
    fn report(&self, state: WatchState, problem: String) {
        let mut watches = self.watches.lock();
        let Some(health) = watches.get_mut(&self.key) else { return };
        if state != health.state && state != WatchState::Watching {
            warn!("{problem}");
        } else if state != health.state && health.has_answered {
            info!("watching {} again", self.stream.resource.full_name());
        }
        if state == WatchState::Watching {
            health.contact = clock::now();
        }
        (health.state, health.problem, health.has_answered) = (state, problem, true);
    }
}

/// Errors arrive as events inside a 200. They are small, which spares decoding every event here.
fn error_in(line: &[u8]) -> Option<Failure> {
    let may_be_one =
        line.starts_with(br#"{"type":"ERROR""#) || (line.len() < 1024 && memchr::memmem::find(line, b"\"ERROR\"").is_some());
    let status = may_be_one.then(|| WatchEvent::decode(line).ok()).flatten().filter(|event| event.is("ERROR"))?.object;
    Some(Failure::new(status.parse("code"), status.parse::<String>("message")))
}
