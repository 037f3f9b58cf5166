//! What a list says about the time since we last looked.

use std::time::Duration;

use super::{
    Engine,
    store::Object,
    streams::{Origin, Position, Streams},
};
use crate::model::{Builtin, EventType, GapReason, Key, RawObject, Set, Stream, Time};

pub struct Listing {
    pub reason: GapReason,
    is_first: bool,
    /// None if nothing of the stream is stored, not even part of a list.
    pub gap_since: Option<Time>,
    /// Unknown objects that were created after this are new. The others were only out of sight.
    pub new_after: Option<Time>,
    seen: Set<Key>,
    pub changes: u64,
    pub is_complete: bool,
}

/// A list that has been read to its end, and whose missing objects are still being reported.
pub struct Settling {
    stream: Stream,
    listing: Listing,
    /// The next one comes last.
    missing: Vec<Key>,
    /// Where the watch goes on. None if the kind is gone.
    position: Option<Position>,
}

impl Streams {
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
    pub(super) fn start_list(&mut self, stream: &Stream, scope: u64, reason: GapReason, absent_at: Option<Time>) {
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

    pub(super) fn unseen(&self, stream: &Stream, seen: &Set<Key>) -> Vec<Key> {
        let is_in_stream = |object: &Object| {
            object.id.kind.is(&stream.resource.kind) && (stream.namespace.is_empty() || stream.namespace == object.id.namespace)
        };
        self.store.objects.keys_where(|uid, object| is_in_stream(object) && !object.gone && !seen.contains(uid))
    }

    pub(super) fn finish_list(&mut self, stream: &Stream, position: Option<Position>) {
        let Some(mut listing) = self.streams.listings.remove(&stream.key()) else { return self.go_on_from(stream, position) };
        let (seen, mut missing) = (std::mem::take(&mut listing.seen), Vec::new());
        if listing.gap_since.is_some() && listing.is_complete {
            self.evidence.note_unlisted(stream.resource.kind.builtin(), &seen, self.now);
            missing = self.unseen(stream, &seen);
            missing.reverse();
        }
        self.streams.settling.push_back(Settling { stream: stream.clone(), listing, missing, position });
        while !self.has_many_outputs() && self.settle_one() {}
    }

    /// What follows a list on its own stream must not overtake it.
    pub(super) fn settle(&mut self, stream: &Stream) {
        while self.streams.settling.iter().any(|settling| settling.stream.key() == stream.key()) {
            self.settle_one();
        }
    }

    /// Takes one step, so that a list that misses a great many objects need not hold all their records at once. False if
    /// there is none to take.
    pub(super) fn settle_one(&mut self) -> bool {
        let Some(mut settling) = self.streams.settling.pop_front() else { return false };
        let Settling { stream, listing, missing, .. } = &mut settling;
        let is_of_pods = stream.resource.kind.builtin() == Some(Builtin::Pod);
        let Some(uid) = missing.pop() else {
            // Before a first list, and after a kind's last object, there is nothing to miss unless something turned up.
            let is_harmless = (listing.is_first || listing.reason == GapReason::KindRemoved)
                && listing.changes == 0
                && listing.reason != GapReason::StateLost;
            if !is_harmless && (stream.reported || is_of_pods) {
                self.report_gap(stream, listing);
            }
            self.go_on_from(&settling.stream, settling.position);
            return true;
        };
        // Without being reported, pods are listed only if they are of a StatefulSet.
        let is_out_of_scope = |object: &Object| {
            !self.config.covers(&object.id.namespace) || (!stream.reported && is_of_pods && object.stateful_set().is_none())
        };
        match self.store.get(&uid).filter(|object| !object.gone).map(is_out_of_scope) {
            Some(true) => self.forget(&uid),
            Some(false) => {
                listing.changes += 1;
                self.vanish(&uid);
            }
            None => {}
        }
        self.streams.settling.push_front(settling);
        true
    }
}
