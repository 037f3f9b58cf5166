//! Where each watch stands, and what a list that follows a gap says about the time in between.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Engine, ids, table::Table};
use crate::{
    config::{Config, Rules},
    model::{
        Builtin, EventType, GapReason, Key, Kind, Level, Map, Metric, Observation, RawObject, Record, RecordType, Refusal,
        Resource, Set, Stream, Text, Time, stream_key,
    },
};

/// How long a watch that has just been opened gets to deliver what it missed.
const CATCH_UP: Duration = Duration::from_secs(2);
/// How long after a restart decisions wait for the watches to open.
const START_UP: Duration = Duration::from_secs(10);

/// How we came to see a version of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Watched,
    /// It was already so when we first looked.
    Initial,
    /// It differs from what we stored before a gap.
    Inferred,
}

#[derive(Serialize, Deserialize)]
pub struct Position {
    stream: Stream,
    /// A hash of the settings that decide which objects, and what of them, we hold.
    scope: u64,
    /// None while a list is under way.
    revision: Option<Text>,
    /// When we last knew that nothing had been missed.
    current_at: Time,
    /// Its first list has been read to the end.
    was_listed: bool,
}

struct Listing {
    reason: GapReason,
    is_first: bool,
    /// None if nothing of the stream is stored, not even part of a list.
    gap_since: Option<Time>,
    /// Unknown objects that were created after this are new. The others were only out of sight.
    new_after: Option<Time>,
    seen: Set<Key>,
    changes: u64,
    is_complete: bool,
}

/// What holds for all objects of a kind.
pub struct Profile {
    pub rules: Rules,
    pub builtin: Option<Builtin>,
    pub scope: u64,
}

#[derive(Default)]
pub struct Streams {
    pub positions: Table<Position>,
    listings: Map<Text, Listing>,
    /// For watches that have been down: from when their silence can be believed.
    current_from: Map<Text, Time>,
    profiles: Map<Text, Arc<Profile>>,
    /// Kinds of which some object has had a status.
    with_status: Set<Text>,
    starting_until: Option<Time>,
}

fn kind_key(kind: &Kind) -> Text {
    stream_key(&kind.group, &kind.name, "")
}

impl Streams {
    pub fn resume(&mut self, config: &Config) {
        let streams: Vec<Stream> = self.positions.iter().map(|(_, position)| position.stream.clone()).collect();
        for stream in streams {
            self.learn(config, &stream.resource);
            self.current_from.insert(stream.key(), Time::MAX);
            self.starting_until = Some(Time::MAX);
        }
    }

    pub fn learn(&mut self, config: &Config, resource: &Resource) -> Arc<Profile> {
        let profile = self.profiles.entry(kind_key(&resource.kind)).or_insert_with(|| {
            let rules = config.rules(resource);
            let settings = (&rules.labels, &rules.fields, &rules.hide, &rules.show, &config.labels, &config.exclude_namespaces);
            let verdicts: Vec<_> = rules.verdicts.iter().map(|rule| (&rule.when.source, rule.status, rule.is_final)).collect();
            let scope = ids::hash(&[&format!("{settings:?}{verdicts:?}")]) as u64;
            Arc::new(Profile { rules, builtin: resource.kind.builtin(), scope })
        });
        profile.clone()
    }

    pub fn profile(&self, kind: &Kind) -> Option<&Arc<Profile>> {
        self.profiles.get(&kind_key(kind))
    }

    pub fn note_status(&mut self, kind: &Kind) {
        self.with_status.insert(kind_key(kind));
    }

    pub fn has_had_status(&self, kind: &Kind) -> bool {
        self.with_status.contains(&kind_key(kind))
    }

    pub fn is_current(&self, kind: &Kind, namespace: &str, now: Time) -> bool {
        let is_current =
            |namespace| self.current_from.get(&stream_key(&kind.group, &kind.name, namespace)).is_none_or(|from| *from <= now);
        is_current("") && is_current(namespace)
    }

    /// Whether a watch is open, though it may still be catching up.
    pub fn is_open(&self, kind: &Kind, namespace: &str) -> bool {
        self.is_current(kind, namespace, Time::MAX - Duration::from_secs(1))
    }

    pub fn is_starting(&self, now: Time) -> bool {
        self.starting_until.is_some_and(|until| now < until)
    }

    /// Whether an owner of this kind could still turn up. A recording does not say which kinds it holds.
    pub fn may_deliver(&self, kind: &Kind) -> bool {
        self.current_from.is_empty() || self.profile(kind).is_some()
    }

    fn opened(&mut self, key: Text, current_from: Time, now: Time) {
        self.current_from.entry(key).and_modify(|from| *from = current_from.min(*from));
        if let Some(until) = &mut self.starting_until {
            let all_open = self.current_from.values().all(|from| *from < Time::MAX);
            *until = (*until).min(now + if all_open { CATCH_UP } else { START_UP });
        }
    }

    fn reach(&mut self, key: &str, revision: Option<&Text>, now: Time) {
        if let Some(position) = self.positions.get_mut(key).filter(|position| position.revision.is_some()) {
            position.current_at = now;
            position.revision = revision.cloned().or(position.revision.take());
        }
    }

    pub fn origin(&mut self, stream: &Stream, event: EventType, object: &RawObject, uid: &Key, is_known: bool) -> Origin {
        if event != EventType::Listed {
            return if is_known || event == EventType::Added { Origin::Watched } else { Origin::Initial };
        }
        let mut listing = self.listings.get_mut(&stream.key());
        if let Some(listing) = listing.as_mut().filter(|listing| listing.gap_since.is_some()) {
            listing.seen.insert(uid.clone());
        }
        // A creation time is cut to whole seconds.
        let created = || Time::parse(&object.metadata.creation_timestamp).unwrap_or_default() + Duration::from_secs(1);
        let is_new = || listing.and_then(|listing| listing.new_after).is_some_and(|after| created() > after);
        if is_known || is_new() { Origin::Inferred } else { Origin::Initial }
    }

    pub fn count_inferred(&mut self, stream: &Stream) {
        self.listings.get_mut(&stream.key()).into_iter().for_each(|listing| listing.changes += 1);
    }
}

impl Engine {
    /// The watches of earlier runs, and the revision from which each can resume.
    pub fn positions(&self) -> Vec<(Stream, Option<Text>)> {
        let is_in_scope = |position: &Position| {
            self.streams.profile(&position.stream.resource.kind).is_some_and(|found| found.scope == position.scope)
        };
        let positions = self.streams.positions.iter().map(|(_, position)| position);
        positions.map(|position| (position.stream.clone(), position.revision.clone().filter(|_| is_in_scope(position)))).collect()
    }

    /// For input that does not come from watches, and so never says that they are open.
    pub fn take_all_as_current(&mut self) {
        (self.streams.current_from, self.streams.starting_until) = Default::default();
    }

    /// How far each stream has got, where its revisions are numbers.
    pub fn revisions(&self) -> std::collections::BTreeMap<Text, u64> {
        let reached = |position: &Position| position.revision.as_ref().map_or(Some(0), |revision| revision.parse().ok());
        self.streams.positions.iter().filter_map(|(key, position)| Some((Text::from(&**key), reached(position)?))).collect()
    }

    pub fn observe(&mut self, stream: &Stream, observation: Observation) {
        let (key, now) = (stream.key(), self.now);
        let profile = self.streams.learn(&self.config, &stream.resource);
        match observation {
            Observation::Object(event, object) => {
                if let Err(error) = self.ingest(stream, &profile, event, &object) {
                    let name = &object.metadata.name;
                    self.refuse(stream, Refusal::Undecodable, &format!("{name}: {error}"));
                }
                if event != EventType::Listed {
                    self.streams.reach(&key, Some(&object.metadata.resource_version), now);
                }
            }
            Observation::ListStarted { reason, absent_at } => self.start_list(stream, profile.scope, reason, absent_at),
            Observation::ListFinished { revision } => {
                self.finish_list(stream);
                let position = Position {
                    stream: stream.clone(),
                    scope: profile.scope,
                    revision: Some(revision),
                    current_at: now,
                    was_listed: true,
                };
                self.streams.positions.insert(key.as_str().into(), position);
                self.streams.opened(key, now, now);
            }
            Observation::Opened => self.streams.opened(key, now + CATCH_UP, now),
            Observation::Alive { revision } => self.streams.reach(&key, revision.as_ref(), now),
            Observation::Interrupted => {
                self.streams.current_from.insert(key, Time::MAX);
            }
            Observation::Refused(refusal, detail) => {
                // We do not know which object it was, so none can be taken for deleted.
                self.streams.listings.get_mut(&key).into_iter().for_each(|listing| listing.is_complete = false);
                self.refuse(stream, refusal, &detail);
            }
            Observation::Removed => {
                self.start_list(stream, profile.scope, GapReason::KindRemoved, None);
                self.finish_list(stream);
                self.drop_stream(&key);
            }
            Observation::Abandoned => {
                self.unseen(stream, &Set::default()).iter().for_each(|uid| self.forget(uid));
                self.drop_stream(&key);
            }
        }
    }

    fn drop_stream(&mut self, key: &str) {
        self.streams.positions.remove(key);
        self.streams.listings.remove(key);
        self.streams.current_from.remove(key);
    }

    fn start_list(&mut self, stream: &Stream, scope: u64, reason: GapReason, absent_at: Option<Time>) {
        let key = stream.key();
        let (now, is_known) = (self.now, self.streams.positions.contains(&key));
        let first = || Position {
            stream: stream.clone(),
            scope,
            revision: None,
            current_at: absent_at.unwrap_or(now),
            was_listed: false,
        };
        let position = self.streams.positions.get_or_insert(&key, first);
        position.revision = None;
        let (gap_since, is_first) = (is_known.then_some(position.current_at), !position.was_listed);
        let is_same_scope = position.was_listed && position.scope == scope && position.stream.is_same_watch(stream);
        let new_after = if is_same_scope { Some(Time::default()) } else { gap_since.or(absent_at) };
        let reason = match reason {
            GapReason::KindRemoved => reason,
            _ if is_first && absent_at.is_some() => GapReason::KindAdded,
            _ if is_first && self.options.state_was_lost => GapReason::StateLost,
            GapReason::ScopeChanged if is_same_scope || is_first => GapReason::Expired,
            _ => reason,
        };
        // A list that broke off has already reported some of the changes.
        let changes = self.streams.listings.get(&key).map_or(0, |listing| listing.changes);
        self.streams.current_from.insert(key.clone(), Time::MAX);
        self.streams
            .listings
            .insert(key, Listing { reason, is_first, gap_since, new_after, seen: Set::default(), changes, is_complete: true });
    }

    fn unseen(&self, stream: &Stream, seen: &Set<Key>) -> Vec<Key> {
        let is_in_stream = |object: &super::store::Object| {
            object.id.kind.is(&stream.resource.kind) && (stream.namespace.is_empty() || stream.namespace == object.id.namespace)
        };
        self.store.objects.keys_where(|uid, object| is_in_stream(object) && !object.gone && !seen.contains(uid))
    }

    fn finish_list(&mut self, stream: &Stream) {
        let Some(mut listing) = self.streams.listings.remove(&stream.key()) else { return };
        let builtin = stream.resource.kind.builtin();
        if listing.gap_since.is_some() && listing.is_complete {
            self.evidence.note_unlisted(builtin, &listing.seen, self.now);
            for uid in self.unseen(stream, &listing.seen) {
                // Without being reported, pods are listed only if they are of a StatefulSet.
                let is_out_of_scope = |object: &super::store::Object| {
                    !self.config.covers(&object.id.namespace)
                        || (!stream.reported && builtin == Some(Builtin::Pod) && object.stateful_set().is_none())
                };
                if self.store.get(&uid).is_some_and(is_out_of_scope) {
                    self.forget(&uid);
                } else {
                    listing.changes += 1;
                    self.vanish(&uid);
                }
            }
        }
        // Before a first list, and after a kind's last object, there is nothing to miss unless something turned up.
        let is_harmless = (listing.is_first || listing.reason == GapReason::KindRemoved)
            && listing.changes == 0
            && listing.reason != GapReason::StateLost;
        if !is_harmless && (stream.reported || builtin == Some(Builtin::Pod)) {
            self.report_gap(stream, &listing);
        }
    }

    fn report_gap(&mut self, stream: &Stream, listing: &Listing) {
        let (kind, now, reason) = (&stream.resource.kind, self.now, listing.reason);
        let cause = match reason {
            GapReason::Expired => "the API server no longer holds the changes of this time",
            GapReason::PositionInFuture => "the cluster went back in time, as when etcd is restored",
            GapReason::ScopeChanged => "the config or the kind's version changed, so it was listed anew",
            GapReason::StateLost => "the stored state could not be used, so nothing is known of earlier changes",
            GapReason::KindAdded => "the kind was installed, and got objects before it could be watched",
            GapReason::KindRemoved => "the kind is no longer served",
        };
        let matters = (listing.changes > 0 && reason != GapReason::KindAdded) || reason == GapReason::StateLost;
        self.metrics.add(Metric::Gaps, &[&kind.group, &kind.name], 1., now);
        if matters {
            self.flag(Metric::LastGap, &[&kind.group, &kind.name], &Key::default());
        }
        self.emit(Record {
            level: if matters { Level::Warn } else { Level::Info },
            since: listing.gap_since.or(listing.new_after).filter(|_| reason != GapReason::StateLost),
            until: Some(now),
            count: Some(listing.changes),
            detail: format!("{cause}; net changes found: {}", listing.changes).into(),
            ..self.gap(stream, &format!("{reason:?}"))
        });
    }

    /// A version that cannot be read is a change that we miss.
    fn refuse(&mut self, stream: &Stream, refusal: Refusal, detail: &str) {
        let (kind, reason) = (&stream.resource.kind, format!("{refusal:?}"));
        self.metrics.add(Metric::RefusedObjects, &[&kind.group, &kind.name, &reason], 1., self.now);
        let id = ids::record(&[&stream.key(), &self.now.0.to_string(), detail]);
        let detail = crate::model::clip(&super::privacy::scrub(detail), 512);
        self.emit(Record {
            id,
            level: Level::Warn,
            since: Some(self.now),
            until: Some(self.now),
            detail,
            ..self.gap(stream, &reason)
        });
    }

    fn gap(&self, stream: &Stream, reason: &str) -> Record {
        let kind = stream.resource.kind.clone();
        Record {
            timestamp: self.now,
            id: ids::record(&[&stream.key(), &self.now.0.to_string(), "gap"]),
            r#type: RecordType::Gap,
            message: "Changes may have been missed".into(),
            api_group: kind.group,
            version: kind.version,
            kind: kind.name,
            namespace: stream.namespace.clone(),
            reason: reason.into(),
            ..Record::default()
        }
    }
}
