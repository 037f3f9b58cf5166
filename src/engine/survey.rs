//! Questions about the present, for a command that follows a few objects.

use super::{Engine, report, streams::Origin};
use crate::model::{Identity, Key, Record, RecordType, Set};

impl Engine {
    /// A `status` record for each reported object that exists and is `wanted`.
    pub fn survey(&self, wanted: impl Fn(&Identity) -> bool) -> Vec<Record> {
        let uids = self.store.objects.keys_where(|_, object| object.reported && !object.gone && wanted(&object.id));
        let records = uids.iter().filter_map(|uid| self.store.get(uid)).map(|object| {
            let verdict = self.verdict_in_context(object);
            Record {
                level: report::level(object.standing.status),
                message: "Status checked".into(),
                cluster: self.config.cluster.clone(),
                observed_generation: object.observed_generation(),
                status: Some(object.standing.status),
                reason: object.standing.reason.clone(),
                detail: verdict.detail.clone(),
                field: verdict.field.clone(),
                conditions: report::conditions(object.status.root()).0,
                ..self.record(object, RecordType::Status, "survey", Origin::Initial)
            }
        });
        records.collect()
    }

    /// Adds to `uids` all that they own, however indirectly.
    pub fn add_owned(&self, uids: &mut Set<Key>) {
        let mut owners: Vec<Key> = uids.iter().cloned().collect();
        while let Some(owner) = owners.pop() {
            owners.extend(self.store.children(&owner).filter(|child| uids.insert((*child).clone())).cloned());
        }
    }
}
