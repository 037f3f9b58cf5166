//! `gap` records.

use super::{Engine, ids, listing::Listing};
use crate::model::{GapReason, Key, Level, Metric, Record, RecordType, Refusal, Stream};

impl Engine {
    pub(super) fn report_gap(&mut self, stream: &Stream, listing: &Listing) {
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
    pub(super) fn refuse(&mut self, stream: &Stream, refusal: Refusal, detail: &str) {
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
