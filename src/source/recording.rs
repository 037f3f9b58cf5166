//! Plays a file of watch events, as `kubectl get --watch --output-watch-events -o json` writes them.

use std::{io::Read, sync::Arc, time::Duration};

use tokio::sync::mpsc;

use super::{
    event::{WatchEvent, undecodable},
    frames::{Frame, Framer, Layout},
    too_large,
};
use crate::{
    clock,
    config::Config,
    model::{Builtin, EventType, Kind, Map, Observation, Resource, Stream, Time},
};

/// A watch begins with an ADDED for each object that exists. No pause among those is longer than this.
const FIRST_LIST_PAUSE: Duration = Duration::from_secs(5);

/// Reads on a thread of its own, since the input may be a pipe that stays quiet.
pub fn read(mut input: impl Read + Send + 'static) -> mpsc::Receiver<std::io::Result<Vec<Frame>>> {
    let (sender, receiver) = mpsc::channel(4);
    std::thread::spawn(move || {
        let (mut framer, mut buffer) = (Framer::new(Layout::Sequence), vec![0; 256 << 10]);
        loop {
            let mut frames = Vec::new();
            let result = input.read(&mut buffer).inspect(|count| framer.push(&buffer[..*count], &mut frames));
            let is_last = !matches!(result, Ok(1..));
            frames.extend(is_last.then(|| framer.finish()).flatten());
            if sender.blocking_send(result.map(|_| frames)).is_err() || is_last {
                return;
            }
        }
    });
    receiver
}

pub struct Recording {
    config: Arc<Config>,
    /// For each kind, also when its first list last went on, until that is over.
    streams: Map<Kind, (Stream, Option<Time>)>,
    unknown: Stream,
    started: Option<Time>,
    /// The time of the latest event that had one.
    time: Option<Time>,
}

impl Recording {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, streams: Map::default(), unknown: Stream::default(), started: None, time: None }
    }

    /// The recording's own time, or the present for one that has none.
    pub fn now(&self) -> Time {
        self.time.unwrap_or_else(clock::now)
    }

    pub fn has_reported_kinds(&self) -> bool {
        self.streams.values().any(|(stream, _)| stream.reported)
    }

    pub fn observation<'a>(&mut self, frame: &'a Frame) -> (Time, &Stream, Observation<'a>) {
        let event = match frame.bytes.as_deref().map(WatchEvent::decode) {
            Some(Ok(event)) if !event.object.kind.is_empty() => event,
            unreadable => {
                let observation = match unreadable {
                    None => too_large(),
                    Some(Ok(_)) => undecodable(format!("line {}: the object has no kind", frame.line)),
                    Some(Err(error)) => {
                        undecodable(format!("line {}: {}", frame.line, error.split(" at line ").next().unwrap_or_default()))
                    }
                };
                // The wall clock must not get ahead of a recording whose first time is still to come.
                return (self.started.map_or(Time::default(), |_| self.now()), &self.unknown, observation);
            }
        };
        self.time = event.time.or(self.time);
        let now = self.now();
        let started = *self.started.get_or_insert(now);
        let config = &self.config;
        let (stream, listing_at) = self.streams.entry(event.object.kind()).or_insert_with_key(|kind| {
            let resource = Resource::guess(super::documents::tidy(kind.clone()));
            let is_only_evidence =
                matches!(resource.kind.builtin(), Some(Builtin::Event | Builtin::ControllerRevision | Builtin::Namespace));
            let reported =
                if config.watch.is_empty() { !is_only_evidence } else { config.watch.iter().any(|spec| spec.matches(&resource)) };
            (Stream { resource, namespace: Default::default(), reported }, Some(started))
        });
        let goes_on = |last: &Time| event.is("ADDED") && (self.time.is_none() || now.since(*last) <= FIRST_LIST_PAUSE);
        *listing_at = listing_at.filter(goes_on).map(|_| now);
        // A creation time is cut to whole seconds.
        let is_older = || {
            Time::parse(&event.object.metadata.creation_timestamp)
                .is_some_and(|created| created + Duration::from_secs(1) <= started)
        };
        (
            now,
            stream,
            if listing_at.is_some() && is_older() {
                Observation::Object(EventType::Listed, event.object)
            } else {
                event.into_observation()
            },
        )
    }
}
