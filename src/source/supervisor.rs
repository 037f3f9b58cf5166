//! Keeps one watch running for each planned stream, as kinds come, change and go.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Semaphore,
    task::{AbortHandle, JoinSet},
};
use tracing::{info, warn};

use super::{
    Cluster, Discovery, Inbox,
    inbox::{self, Content, Outbox},
    plan::plan,
    watch::Watch,
};
use crate::{
    clock,
    config::{Config, KindSpec},
    model::{Map, Observation, Stream, Text, Time, WatchHealth, WatchState, Watches},
};

const POLL: Duration = Duration::from_secs(5);
const EAGER_POLL: Duration = Duration::from_secs(1);
const CONCURRENT_LISTS: usize = 4;

pub struct Source {
    cluster: Cluster,
    config: Arc<Config>,
    discovery: Discovery,
    outbox: Outbox,
    watches: Watches,
    lists: Arc<Semaphore>,
    tasks: JoinSet<()>,
    running: Map<Text, (Arc<Stream>, AbortHandle)>,
    /// Streams of an earlier run that are not running yet.
    stored: Map<Text, (Stream, Option<Text>)>,
    /// Kinds that are wanted and not served, by their key in `watches`.
    lacking: Vec<Text>,
    /// A kind has left discovery, and it is not proven gone yet.
    is_unsure: bool,
}

impl Source {
    /// Fails if a configured kind is a misspelling of one that is served.
    pub fn check(config: &Config, discovery: &Discovery) -> anyhow::Result<()> {
        let unresolved = config.named_kinds().filter(|spec| spec.resolve(&discovery.served).is_empty());
        unresolved
            .filter_map(|spec| spec.misspelling(&discovery.served))
            .next()
            .map_or(Ok(()), |message| Err(anyhow::anyhow!(message)))
    }

    /// Starts the watches. They run until the returned task is aborted.
    pub async fn start(
        cluster: Cluster,
        config: Arc<Config>,
        discovery: Discovery,
        stored: Vec<(Stream, Option<Text>)>,
        watches: Watches,
    ) -> (Inbox, AbortHandle) {
        let (outbox, inbox) = inbox::channel();
        let mut source = Self {
            cluster,
            config,
            discovery,
            outbox,
            watches,
            lists: Arc::new(Semaphore::new(CONCURRENT_LISTS)),
            tasks: JoinSet::new(),
            running: Map::default(),
            stored: stored.into_iter().map(|entry| (entry.0.key(), entry)).collect(),
            lacking: Vec::new(),
            is_unsure: false,
        };
        source.reconcile(None).await;
        (inbox, tokio::spawn(source.follow()).abort_handle())
    }

    async fn follow(mut self) {
        let mut checked_at = clock::now();
        loop {
            let may_gain_a_kind = !self.lacking.is_empty() || self.config.watch.iter().any(KindSpec::is_pattern);
            tokio::time::sleep(if may_gain_a_kind { EAGER_POLL } else { POLL }).await;
            let asked_at = clock::now();
            // The watches report an API server that is down.
            let Ok(is_changed) = self.discovery.refresh(&self.cluster).await else { continue };
            if is_changed || self.is_unsure {
                self.reconcile(Some(checked_at)).await;
            }
            checked_at = asked_at;
        }
    }

    /// `checked_at` is when discovery last showed the former state.
    async fn reconcile(&mut self, checked_at: Option<Time>) {
        while self.tasks.try_join_next().is_some() {}
        let plan = plan(&self.config, &self.discovery.served);
        let planned: Map<Text, &Stream> = plan.streams.iter().map(|stream| (stream.key(), stream)).collect();
        let known = self.running.values().map(|(stream, _)| &**stream).chain(self.stored.values().map(|(stream, _)| stream));
        let unplanned: Vec<Stream> = known.filter(|stream| !planned.contains_key(&stream.key())).cloned().collect();
        self.is_unsure = false;
        for stream in unplanned {
            self.retire(stream).await;
        }
        for stream in &plan.streams {
            let key = stream.key();
            if self.running.get(&key).is_some_and(|(running, _)| running.is_same_watch(stream)) {
                continue;
            }
            self.running.remove(&key).inspect(|(_, task)| task.abort());
            let position =
                self.stored.remove(&key).filter(|(stored, _)| stored.is_same_watch(stream)).and_then(|(_, position)| position);
            if checked_at.is_some() {
                info!("now watching {}", stream.resource.full_name());
            }
            let stream = Arc::new(stream.clone());
            let watch =
                Watch::new(self.cluster.clone(), stream.clone(), self.outbox.clone(), self.watches.clone(), self.lists.clone());
            self.running.insert(key, (stream, self.tasks.spawn(watch.run(position, checked_at))));
        }
        self.report_lacking(&plan.missing);
    }

    async fn retire(&mut self, stream: Stream) {
        let (key, kind) = (stream.key(), &stream.resource.kind);
        let is_served = self.discovery.served.iter().any(|resource| resource.kind.is(kind));
        // An API server that has just started can leave kinds out of discovery. Only the kind's own 404 proves it gone.
        if !is_served {
            let url = format!("{}?limit=1", super::api::collection_url(&stream.resource, &stream.namespace));
            let is_gone = self.cluster.get(&url, &[]).await.is_err_and(|failure| matches!(failure.code, 403 | 404));
            if !is_gone || self.discovery.broken_groups.contains(&kind.group) {
                self.is_unsure = true;
                return;
            }
            info!("{} is no longer served", stream.resource.full_name());
        }
        self.running.remove(&key).inspect(|(_, task)| task.abort());
        self.stored.remove(&key);
        self.watches.lock().remove(&key);
        self.outbox
            .send(&Arc::new(stream), Content::Signal(if is_served { Observation::Abandoned } else { Observation::Removed }))
            .await;
    }

    fn report_lacking(&mut self, missing: &[KindSpec]) {
        let broken_groups = &self.discovery.broken_groups;
        let missing = missing.iter().filter(|spec| !broken_groups.iter().any(|group| spec.may_be_in(group))).map(|spec| {
            (
                Text::default(),
                spec.to_string(),
                WatchState::Missing,
                format!("the cluster does not serve {spec}; it will be watched once it does"),
            )
        });
        let broken = broken_groups
            .iter()
            .flat_map(|group| self.config.watch.iter().filter(|spec| spec.may_be_in(group)).map(move |spec| (group, spec)));
        let broken = broken.map(|(group, spec)| {
            (
                group.clone(),
                spec.to_string(),
                WatchState::Unavailable,
                format!("the aggregated API {group} does not answer; {spec} will be watched there once it does"),
            )
        });
        let mut watches = self.watches.lock();
        let mut lacking = Vec::new();
        for (group, kind, state, problem) in missing.chain(broken) {
            let key = Text::from(format!("{group} {kind}"));
            watches.entry(key.clone()).or_insert_with(|| {
                warn!("{problem}");
                WatchHealth {
                    group,
                    kind: kind.into(),
                    namespace: Text::default(),
                    state,
                    problem,
                    contact: clock::now(),
                    has_answered: true,
                }
            });
            lacking.push(key);
        }
        self.lacking.iter().filter(|key| !lacking.contains(key)).for_each(|key| drop(watches.remove(key)));
        self.lacking = lacking;
    }
}
