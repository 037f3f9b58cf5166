//! Carries what all watches read to the engine, in a bounded amount of memory and in the order in which it happened.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::event::{WatchEvent, decode, undecodable};
use crate::model::{EventType, Map, Observation, Stream};

const BUDGET_BYTES: usize = 2 << 20;
/// Events that arrive within this time are sorted together.
const GATHER: Duration = Duration::from_millis(25);

pub enum Content {
    Event(Bytes),
    Item(Vec<u8>),
    Signal(Observation<'static>),
}

struct Delivery {
    stream: Arc<Stream>,
    content: Content,
    /// Given back when the delivery is dropped.
    room_taken: Option<OwnedSemaphorePermit>,
}

#[derive(Clone)]
pub struct Outbox {
    sender: mpsc::UnboundedSender<Delivery>,
    room: Arc<Semaphore>,
}

pub struct Inbox {
    receiver: mpsc::UnboundedReceiver<Delivery>,
    held: Vec<Delivery>,
}

pub fn channel() -> (Outbox, Inbox) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Outbox { sender, room: Arc::new(Semaphore::new(BUDGET_BYTES)) }, Inbox { receiver, held: Vec::new() })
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
        let _ = self.sender.send(Delivery { stream: stream.clone(), content, room_taken: room });
    }
}

impl Inbox {
    /// Waits until there is something to deliver. Nothing is lost if this is cancelled.
    pub async fn wait(&mut self) {
        if self.held.is_empty() && self.receiver.recv_many(&mut self.held, usize::MAX).await == 0 {
            return std::future::pending().await;
        }
        let has_room =
            self.held.iter().filter_map(|held| held.room_taken.as_ref()).map(OwnedSemaphorePermit::num_permits).sum::<usize>()
                < BUDGET_BYTES / 8;
        if has_room && self.held.iter().all(|held| matches!(held.content, Content::Event(_))) {
            tokio::time::sleep(GATHER).await;
        }
    }

    /// Hands over all that has arrived. Each watch keeps its order; between watches, resourceVersions decide.
    pub fn deliver(&mut self, mut observe: impl FnMut(&Stream, Observation)) {
        self.held.extend(std::iter::from_fn(|| self.receiver.try_recv().ok()));
        let mut reached = Map::<*const Stream, u64>::default();
        let observations = self.held.iter_mut().map(|Delivery { stream, content, .. }| {
            let observation = match content {
                Content::Event(bytes) => decode::<WatchEvent>(bytes).map_or_else(undecodable, WatchEvent::into_observation),
                Content::Item(bytes) => {
                    decode(bytes).map_or_else(undecodable, |object| Observation::Object(EventType::Listed, object))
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
