//! Judges objects one by one, with no history and none of our timers.

use std::sync::Arc;

use super::{
    HashKey, ids, lost,
    privacy::Policy,
    report,
    streams::Streams,
    tree::Packer,
    verdict::{self, View},
};
use crate::{
    config::Config,
    model::{Identity, ObjectRef, RawObject, Record, RecordType, Resource, Status, Time, clip},
};

pub struct Snapshots {
    config: Arc<Config>,
    streams: Streams,
}

impl Snapshots {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, streams: Streams::default() }
    }

    pub fn judge(&mut self, raw: &RawObject, now: Time) -> serde_json::Result<Record> {
        let (metadata, resource) = (&raw.metadata, Resource::guess(raw.kind()));
        let profile = self.streams.learn(&self.config, &resource);
        // No digest outlives this call, so the key need not be secret.
        let policy = Policy { key: &HashKey::default(), rules: &profile.rules, builtin: profile.builtin };
        let (desired, status) = (Packer::desired(policy, raw)?, Packer::status(policy, raw)?);
        let status = status.root();
        let view =
            View { spec: desired.root().get("spec"), status, raw, has_status: resource.has_status, status_is_newer: false };
        let verdict = verdict::judge(profile.builtin, &profile.rules, view);

        let (namespace, name) = (clip(&metadata.namespace, 512), clip(&metadata.name, 512));
        let id = Identity { kind: resource.kind.into(), namespace, name, uid: metadata.uid.as_str().into() };
        let (conditions, truncated) = report::conditions(status);
        let controller = metadata.owners().next().map(|owner| ObjectRef {
            api_group: owner.kind().group,
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        });
        Ok(Record {
            timestamp: now,
            level: report::level(verdict.status()),
            id: ids::record(&[&id.to_string(), &id.namespace, &id.uid, &metadata.resource_version, "check"]),
            r#type: RecordType::Status,
            message: "Status checked".into(),
            cluster: self.config.cluster.clone(),
            owner: controller.or_else(|| Some(ObjectRef::from(&id))),
            labels: self.config.copied_labels(metadata),
            revision: metadata.resource_version.clone(),
            generation: metadata.generation,
            observed_generation: status.get("observedGeneration").int(),
            status: Some(verdict.status()),
            missing: if verdict.status() == Status::Successful {
                lost::missing(&profile.rules.expect, status)
            } else {
                Vec::new()
            },
            reason: verdict.reason,
            detail: verdict.detail,
            field: verdict.field,
            conditions,
            truncated,
            ..Record::about(&id)
        })
    }
}
