//! Carries what all watches read to the engine, in a bounded amount of memory and in the order in which it happened.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::event::{WatchEvent, undecodable};
use crate::model::{EventType, Map, Observation, RawObject, Stream};

const BUDGET_BYTES: usize = 2 << 20;
const BRISK_NAP: Duration = Duration::from_millis(75);
/// With the commit that follows, this keeps a record's delay under a quarter of a second.
const EASY_NAP: Duration = Duration::from_millis(150);
/// A list goes on only as fast as its socket is emptied, and so is left alone only briefly.
const LIST_NAP: Duration = Duration::from_millis(5);

/// How long events may gather before they are read. All that are read together get the same time of arrival.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Brisk,
    Easy,
}

pub enum Content {
    Event(Bytes),
    Item(Vec<u8>),
    Signal(Observation<'static>),
}

struct Delivery {
    stream: Arc<Stream>,
    content: Content,
    /// Given back when the delivery is dropped.
    _room_taken: Option<OwnedSemaphorePermit>,
}

#[derive(Clone)]
pub struct Outbox {
    sender: mpsc::UnboundedSender<Delivery>,
    room: Arc<Semaphore>,
}

pub struct Inbox {
    receiver: mpsc::UnboundedReceiver<Delivery>,
    held: Vec<Delivery>,
    room: Arc<Semaphore>,
    /// The last delivery was so large that more is likely to be waiting.
    was_busy: bool,
}

pub fn channel() -> (Outbox, Inbox) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let room = Arc::new(Semaphore::new(BUDGET_BYTES));
    (Outbox { sender, room: room.clone() }, Inbox { receiver, held: Vec::new(), room, was_busy: false })
}

impl Outbox {
    /// Waits while the engine is behind. The API server then keeps the rest, or ends the watch so that it can be resumed.
    pub async fn send(&self, stream: &Arc<Stream>, content: Content) {
        let size = match &content {
            Content::Event(bytes) => bytes.len(),
            Content::Item(bytes) => bytes.len(),
            Content::Signal(_) => 0,
        };
        let room = self.room.clone().acquire_many_owned(size.clamp(256, BUDGET_BYTES) as u32).await.ok();
        // The inbox closes only when the program ends.
        let _ = self.sender.send(Delivery { stream: stream.clone(), content, _room_taken: room });
    }
}

impl Inbox {
    /// Waits for up to `patience` until there is something to deliver. Nothing is lost if this is cancelled.
    pub async fn wait(&mut self, patience: Duration, pace: Pace) {
        let _ = tokio::time::timeout(patience, self.receiver.recv_many(&mut self.held, usize::MAX)).await;
        let naps = self.held.iter().map(|held| match held.content {
            Content::Event(_) if pace == Pace::Brisk => BRISK_NAP,
            Content::Event(_) => EASY_NAP,
            Content::Item(_) => LIST_NAP,
            Content::Signal(_) => Duration::ZERO,
        });
        // Waking for each event costs more than handling it. So the whole thread sleeps, and the events wait in their sockets.
        if let Some(nap) = naps.min().filter(|nap| !nap.is_zero() && !self.was_busy) {
            std::thread::sleep(nap);
            // Each turn lets every watch read what has come.
            loop {
                let waiting = self.receiver.len();
                tokio::task::yield_now().await;
                tokio::task::yield_now().await;
                if self.receiver.len() == waiting {
                    break;
                }
            }
        }
    }

    /// Hands over all that has arrived. Each watch keeps its order; between watches, resourceVersions decide.
    pub fn deliver(&mut self, mut observe: impl FnMut(&Stream, Observation)) {
        self.held.extend(std::iter::from_fn(|| self.receiver.try_recv().ok()));
        self.was_busy = self.room.available_permits() < BUDGET_BYTES / 2;
        let mut reached = Map::<*const Stream, u64>::default();
        let observations = self.held.iter_mut().map(|Delivery { stream, content, .. }| {
            let observation = match content {
                Content::Event(bytes) => WatchEvent::decode(bytes).map_or_else(undecodable, WatchEvent::into_observation),
                Content::Item(bytes) => {
                    RawObject::decode(bytes).map_or_else(undecodable, |object| Observation::Object(EventType::Listed, object))
                }
                Content::Signal(signal) => std::mem::replace(signal, Observation::Interrupted),
            };
            let position = reached.entry(Arc::as_ptr(stream)).or_default();
            if let Observation::Object(event, object) = &observation
                && *event != EventType::Listed
            {
                *position = object.metadata.resource_version.parse::<u64>().unwrap_or_default().max(*position);
            }
            (*position, &**stream, observation)
        });
        let mut observations: Vec<_> = observations.collect();
        // A watch that replaces another of the same kind must not overtake it.
        let is_replaced = observations
            .iter()
            .any(|found| matches!(found.2, Observation::ListStarted { .. } | Observation::Removed | Observation::Abandoned));
        if !is_replaced {
            observations.sort_by_key(|found| found.0);
        }
        observations.into_iter().for_each(|(_, stream, observation)| observe(stream, observation));
        self.held.clear();
    }
}
