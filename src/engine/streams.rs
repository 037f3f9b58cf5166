//! Where each watch stands, and what its observations set off.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Engine, ids,
    listing::{Listing, Settling},
    table::Table,
};
use crate::{
    config::{Config, Rules},
    model::{Builtin, EventType, GapReason, Kind, Map, Observation, Refusal, Resource, Set, Stream, Text, Time, stream_key},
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
    pub stream: Stream,
    /// A hash of the settings that decide which objects, and what of them, we hold.
    pub scope: u64,
    /// None while a list is under way.
    pub revision: Option<Text>,
    /// When we last knew that nothing had been missed.
    pub current_at: Time,
    /// Its first list has been read to the end.
    pub was_listed: bool,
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
    pub listings: Map<Text, Listing>,
    pub settling: VecDeque<Settling>,
    /// For watches that have been down: from when their silence can be believed.
    pub current_from: Map<Text, Time>,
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
        self.starting_until.take_if(|until| *until <= now);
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
    pub fn revisions(&self) -> Vec<(Text, u64)> {
        let reached = |position: &Position| position.revision.as_ref().map_or(Some(0), |revision| revision.parse().ok());
        self.streams.positions.iter().filter_map(|(key, position)| Some((Text::from(&**key), reached(position)?))).collect()
    }

    pub fn observe(&mut self, stream: &Stream, observation: Observation) {
        self.settle(stream);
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
                let position = Position {
                    stream: stream.clone(),
                    scope: profile.scope,
                    revision: Some(revision),
                    current_at: now,
                    was_listed: true,
                };
                self.finish_list(stream, Some(position));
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
                self.finish_list(stream, None);
            }
            Observation::Abandoned => {
                self.unseen(stream, &Set::default()).iter().for_each(|uid| self.forget(uid));
                self.go_on_from(stream, None);
            }
        }
    }

    /// With no position, the stream is over.
    pub(super) fn go_on_from(&mut self, stream: &Stream, position: Option<Position>) {
        let key = stream.key();
        if let Some(position) = position {
            self.streams.positions.insert(key.as_str().into(), position);
            return self.streams.opened(key, self.now, self.now);
        }
        self.streams.positions.remove(&key);
        self.streams.listings.remove(&key);
        self.streams.current_from.remove(&key);
    }
}
