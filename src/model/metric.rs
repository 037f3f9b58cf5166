//! The catalogue of metrics, described in docs/metrics.md.

use serde::{Deserialize, Serialize};

use super::{Key, Text, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricType {
    Counter,
    Gauge,
    Histogram,
}

macro_rules! metrics {
    ($($variant:ident $type:ident $name:literal [$($label:ident),*] $help:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Metric { $($variant),* }

        impl Metric {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => concat!("kubewhy_", $name)),* }
            }

            pub fn r#type(self) -> MetricType {
                match self { $(Self::$variant => MetricType::$type),* }
            }

            pub fn labels(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &[$(stringify!($label)),*]),* }
            }

            pub fn help(self) -> &'static str {
                match self { $(Self::$variant => $help),* }
            }
        }
    };
}

metrics! {
    Transitions Counter "status_transitions_total" [group, kind, namespace, from, to, reason]
        "Changes of an object's status word.",
    PodDeletions Counter "statefulset_pod_deletions_total" [namespace, statefulset, reason, planned]
        "Deleted StatefulSet pods, each counted once.",
    ConditionChanges Counter "condition_changes_total" [group, kind, condition, status]
        "Conditions that took a new status.",
    LostFields Counter "lost_status_fields_total" [group, kind, namespace]
        "Status fields that a write dropped.",
    FoldedChanges Counter "folded_changes_total" [group, kind, namespace]
        "Changes of objects in a hot loop that got no record of their own.",
    Gaps Counter "gaps_total" [group, kind]
        "Stretches of time in which changes may have been missed.",
    RefusedObjects Counter "refused_objects_total" [group, kind, reason]
        "Object versions that could not be read.",
    Objects Gauge "objects" [group, kind, namespace, status]
        "Objects by their present status.",
    StatusDuration Histogram "status_duration_seconds" [group, kind, status]
        "Time that an object spent in a status, observed when it leaves.",
    RolloutDuration Histogram "rollout_duration_seconds" [group, kind, result]
        "Length of rollouts, by the kind of the top owner.",
    GenerationLag Histogram "generation_lag_seconds" [group, kind]
        "Time from a new generation until observedGeneration caught up.",
    LastFailure Gauge "last_failure_timestamp_seconds" [group, kind, namespace, name, reason]
        "Latest transition into Failed under a top owner. Kept for 15 minutes after recovery.",
    FailingSince Gauge "failing_since_timestamp_seconds" [group, kind, namespace, name, status, reason, owner_kind, owner_name]
        "Since when an object has been Failed or Timeout.",
    LastUnplannedDeletion Gauge "last_unplanned_deletion_timestamp_seconds" [namespace, statefulset, reason]
        "Latest unplanned deletion of a StatefulSet's pod. Kept for 15 minutes.",
    LastLostFields Gauge "last_lost_fields_timestamp_seconds" [group, kind, namespace, name]
        "Latest time that an object lost or lacked status fields. Kept for 15 minutes.",
    LastHotLoop Gauge "last_hot_loop_timestamp_seconds" [group, kind, namespace, name]
        "Latest time that an object was in a hot loop. Kept for 15 minutes.",
    LastGap Gauge "last_gap_timestamp_seconds" [group, kind]
        "Latest gap in which something changed or state was lost. Kept for 15 minutes.",
    WatchState Gauge "watch_state" [group, kind, namespace, state]
        "1 for the state that a watch is in.",
    WatchContact Gauge "watch_last_contact_timestamp_seconds" [group, kind, namespace]
        "Latest time that a watch was known to be current.",
    SinkBacklog Gauge "sink_backlog_records" [sink]
        "Journal entries after a sink's position.",
    SinkDelivered Counter "sink_delivered_records_total" [sink]
        "Records or spans that a sink acknowledged.",
    SinkDropped Counter "sink_dropped_records_total" [sink, reason]
        "Records or spans that a sink will never get.",
    JournalSize Gauge "journal_size_bytes" []
        "Bytes in use in the journal.",
    JournalOldest Gauge "journal_oldest_record_timestamp_seconds" []
        "Time of the oldest record in the journal.",
    JournalWritable Gauge "journal_writable" []
        "0 while commits fail, as on a full disk.",
    Leader Gauge "leader" []
        "1 on the replica that exports.",
    BuildInfo Gauge "build_info" [version]
        "Always 1.",
}

impl Metric {
    /// Joins a metric's name and label values into the key of a series.
    pub const SEPARATOR: char = '\u{1f}';
    /// Upper bounds, in seconds, of every histogram's buckets. Stored series count by these.
    pub const BUCKETS: [f64; 14] = [0.1, 0.5, 1., 2., 5., 10., 30., 60., 120., 300., 600., 1800., 3600., 14400.];

    pub fn split_key(key: &str) -> Option<(Self, impl Iterator<Item = &str>)> {
        let mut parts = key.split(Self::SEPARATOR);
        let name = parts.next()?;
        Some((*Self::ALL.iter().find(|metric| metric.name() == name)?, parts))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// For a histogram, the sum.
    pub value: f64,
    /// Observations in each of `Metric::BUCKETS` and beyond them, not cumulative.
    pub buckets: Vec<u64>,
    /// Labels that route an alert without being part of the series' key.
    pub routing: Vec<(Text, Text)>,
    pub expires: Option<Time>,
    /// For a series that alerts: the UIDs of the object that raised it and of its top owner.
    pub subjects: Option<[Key; 2]>,
}
