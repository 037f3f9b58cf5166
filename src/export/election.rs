//! Chooses the replica that exports, by a Lease, and tells the others how far it has got.
//!
//! Journal positions mean nothing to another replica, so the leader writes on the Lease the revisions and the time that
//! each of its sinks has passed. A standby moves its own sinks up to there, less an overlap.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, api::PostParams};
use tracing::{info, warn};

use crate::{
    clock,
    journal::{Checkpoint, Cursor, Entry, Progress, Reader, Sink},
    model::{Record, Span},
};

const LEASE_SECONDS: u16 = 15;
/// A leader that cannot renew stops after this, well before another may begin.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
const STANDBY_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
/// Covers records that a timer makes some time after their revision, and clocks that differ between nodes.
const OVERLAP: Duration = Duration::from_secs(5);
const ANNOTATION: &str = "kubewhy/acknowledged";
pub const LABEL: (&str, &str) = ("app.kubernetes.io/name", "kubewhy");

/// Whether this replica may export. Without an election, it always may.
#[derive(Clone, Default)]
pub struct Leadership(Option<Arc<Mutex<Option<Instant>>>>);

impl Leadership {
    pub fn contested() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn is_contested(&self) -> bool {
        self.0.is_some()
    }

    pub fn is_held(&self) -> bool {
        self.0
            .as_ref()
            .is_none_or(|until| until.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|until| Instant::now() < until))
    }

    fn hold_until(&self, time: Option<Instant>) {
        self.0.iter().for_each(|until| *until.lock().unwrap_or_else(PoisonError::into_inner) = time);
    }
}

/// The Lease, and this replica's name in it.
pub struct LeaseHandle {
    api: Api<Lease>,
    name: String,
    identity: String,
}

impl LeaseHandle {
    pub fn new(client: kube::Client, namespace: &str, name: String, identity: String) -> Self {
        Self { api: Api::namespaced(client, namespace), name, identity }
    }

    async fn get(&self) -> anyhow::Result<Lease> {
        Ok(tokio::time::timeout(REQUEST_TIMEOUT, self.api.get_opt(&self.name)).await??.unwrap_or_default())
    }

    /// Whether there has been a leader, and no other is at work now.
    pub async fn was_left(&self) -> bool {
        let spec = self.get().await.ok().and_then(|lease| lease.spec).unwrap_or_default();
        let is_anothers = spec.holder_identity.is_some_and(|holder| !holder.is_empty() && holder != self.identity);
        spec.renew_time.is_some_and(|time| !is_anothers || clock::now().since(time.0.into()) > 2 * RENEW_INTERVAL)
    }
}

pub struct Election {
    lease: LeaseHandle,
    leadership: Leadership,
    progress: Arc<Progress>,
    /// The last renewal by another, and when we first saw it. Only our own clock can time its expiry.
    seen: Option<(Option<MicroTime>, Instant)>,
}

impl Election {
    pub fn new(lease: LeaseHandle, leadership: Leadership, progress: Arc<Progress>) -> Self {
        Self { lease, leadership, progress, seen: None }
    }

    /// Takes part until `stop` resolves, and then hands the Lease over.
    pub async fn run(mut self, stop: impl Future<Output = ()>) {
        tokio::select! {
            () = self.contend() => {}
            () = stop => {}
        }
        if self.leadership.is_held() {
            self.leadership.hold_until(None);
            if let Err(error) = self.attempt(true).await {
                warn!("cannot release the Lease {}: {error}", self.lease.name);
            }
        }
    }

    async fn contend(&mut self) {
        let (mut was_leader, mut was_failing) = (false, false);
        loop {
            let result = self.attempt(false).await;
            if let Some(error) = result.as_ref().err().filter(|_| !was_failing) {
                warn!("cannot use the Lease {}, and will retry: {error}", self.lease.name);
            }
            let is_leader = self.leadership.is_held();
            if is_leader != was_leader {
                info!("{} is now {}", self.lease.identity, if is_leader { "the leader" } else { "a standby" });
            }
            (was_leader, was_failing) = (is_leader, result.is_err());
            tokio::time::sleep(if is_leader { RENEW_INTERVAL } else { STANDBY_INTERVAL }).await;
        }
    }

    async fn attempt(&mut self, is_releasing: bool) -> anyhow::Result<()> {
        let began = Instant::now();
        let mut lease = self.lease.get().await?;
        let annotations = lease.metadata.annotations.get_or_insert_default();
        let mut acknowledged: BTreeMap<String, Checkpoint> =
            annotations.get(ANNOTATION).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let spec = lease.spec.get_or_insert_default();
        let holder = spec.holder_identity.clone().unwrap_or_default();
        if holder != self.lease.identity {
            self.leadership.hold_until(None);
            let (progress, acknowledged) = (self.progress.clone(), acknowledged.clone());
            tokio::task::spawn_blocking(move || follow(&progress, &acknowledged)).await??;
            let seen =
                self.seen.take().filter(|seen| seen.0 == spec.renew_time).unwrap_or((spec.renew_time.clone(), Instant::now()));
            let is_expired = holder.is_empty() || self.seen.insert(seen).1.elapsed().as_secs() >= LEASE_SECONDS.into();
            if !is_expired || is_releasing {
                return Ok(());
            }
            spec.acquire_time = Some(MicroTime(clock::now().timestamp()));
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        // A leader that can journal nothing exports nothing, so it lets its Lease run out.
        if self.progress.condition.borrow().problem.is_some() {
            return Ok(());
        }
        spec.holder_identity = (!is_releasing).then(|| self.lease.identity.clone());
        (spec.renew_time, spec.lease_duration_seconds) = (Some(MicroTime(clock::now().timestamp())), Some(LEASE_SECONDS.into()));
        let passed = self
            .progress
            .cursors
            .iter()
            .filter_map(|cursor| Some((cursor.sink.name().into(), Checkpoint::clone(&*cursor.checkpoint()?))));
        acknowledged.extend(passed);
        annotations.insert(ANNOTATION.into(), serde_json::to_string(&acknowledged)?);
        lease.metadata.name = Some(self.lease.name.clone());
        lease.metadata.labels.get_or_insert_default().entry(LABEL.0.into()).or_insert(LABEL.1.into());

        // The resourceVersion that we read makes this a compare-and-swap. A PUT also creates the Lease, and unlike a POST
        // it can be allowed for one name.
        match tokio::time::timeout(REQUEST_TIMEOUT, self.lease.api.replace(&self.lease.name, &PostParams::default(), &lease))
            .await?
        {
            Ok(_) => self.leadership.hold_until((!is_releasing).then_some(began + RENEW_DEADLINE)),
            // Another replica got there first.
            Err(kube::Error::Api(status)) if status.code == 409 || (status.code == 422 && lease.metadata.uid.is_none()) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Moves each sink past what the leader is known to have exported.
fn follow(progress: &Progress, acknowledged: &BTreeMap<String, Checkpoint>) -> anyhow::Result<()> {
    let reader = Reader::open(&progress.directory)?;
    let mut known = progress.cursors.iter().filter_map(|cursor| Some((cursor, acknowledged.get(cursor.sink.name())?)));
    known.try_for_each(|(cursor, checkpoint)| skip_exported(&reader, progress, cursor, checkpoint))
}

fn skip_exported(reader: &Reader, progress: &Progress, cursor: &Cursor, checkpoint: &Checkpoint) -> anyhow::Result<()> {
    while progress.backlog(cursor) > 0 {
        let (entries, reached) = reader.next_for(cursor.sink, cursor.position(), progress.head())?;
        let unsent = entries.iter().find(|entry| !is_exported(entry, cursor.sink, checkpoint));
        cursor.acknowledge(unsent.map_or(reached, |entry| entry.seq - 1), 0, 0);
        if unsent.is_some() {
            break;
        }
    }
    Ok(())
}

fn is_exported(entry: &Entry, sink: Sink, checkpoint: &Checkpoint) -> bool {
    let is_reached = |group: &str, kind: &str, namespace: &str, revision: &str| {
        checkpoint
            .reached(group, kind, namespace)
            .zip(revision.parse::<u64>().ok())
            .is_none_or(|(reached, revision)| revision <= reached)
    };
    entry.time + OVERLAP <= checkpoint.time
        && match sink {
            Sink::Traces => serde_json::from_str(&entry.body).is_ok_and(|Span { object, revision, .. }| {
                is_reached(&object.kind.group, &object.kind.name, &object.namespace, &revision)
            }),
            _ => serde_json::from_str(&entry.body)
                .is_ok_and(|record: Record| is_reached(&record.api_group, &record.kind, &record.namespace, &record.revision)),
        }
}
