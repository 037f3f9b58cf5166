//! What the engine remembers of each object, and the graph of who owns whom.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    churn::Rate,
    ending::Ending,
    standing::Standing,
    table::Table,
    tree::{Node, Tree},
    verdict::Verdict,
};
use crate::model::{Builtin, Identity, Key, Kind, Map, Set, Status, Text, Time};

const MAX_OWNER_DEPTH: usize = 16;

#[derive(Debug, Serialize, Deserialize)]
pub struct Object {
    pub id: Arc<Identity>,
    /// Its controller comes first.
    pub owners: Box<[Arc<Identity>]>,
    pub revision: Text,
    pub generation: Option<i64>,
    /// The labels that the config copies onto records.
    pub labels: Box<[(Text, Text)]>,
    /// It opted out of alerts.
    pub muted: bool,
    /// False for an object that is kept only as evidence.
    pub reported: bool,
    /// Deleted, and kept only while something still refers to it.
    pub gone: bool,
    /// Stored as a row of its own, since it is large and seldom changes. Set it with `Store::set_desired`.
    #[serde(skip)]
    pub desired: Tree,
    /// Of the desired state as it was sent, to spare packing it again.
    pub desired_hash: u64,
    pub status: Tree,
    pub last_write: Time,
    /// The generation changed, and the status has not since.
    pub status_is_older: bool,
    pub verdict: Verdict,
    pub standing: Standing,
    pub ending: Option<Box<Ending>>,
    #[serde(skip)]
    pub rate: Rate,
}

impl Object {
    pub fn builtin(&self) -> Option<Builtin> {
        self.id.kind.builtin()
    }

    pub fn observed_generation(&self) -> Option<i64> {
        self.status.root().get("observedGeneration").int()
    }

    /// Its StatefulSet, if it is the pod of one. OpenKruise's kind of that name is in another group.
    pub fn stateful_set(&self) -> Option<&Arc<Identity>> {
        self.owners
            .first()
            .filter(|owner| owner.kind.builtin() == Some(Builtin::StatefulSet) && self.builtin() == Some(Builtin::Pod))
    }

    /// A failed pod that its owner will go on waiting for, rather than replace.
    fn blocks_its_owner(&self) -> bool {
        self.standing.status == Status::Failed
            && !self.verdict.finished
            && self.ending.is_none()
            && self.builtin() == Some(Builtin::Pod)
    }
}

#[derive(Default)]
pub struct Store {
    pub objects: Table<Box<Object>>,
    /// The objects whose desired state the journal has not seen yet.
    pub new_desires: Set<Key>,
    pub desired_bytes: usize,
    /// While loading: the desired states, which may be read before their objects.
    pub loaded_desires: Vec<(Key, Tree)>,
    /// Those of the stored objects, for them to share.
    kinds: Set<Arc<Kind>>,
    children: Map<Key, BTreeSet<Key>>,
    /// Blocking pods, by their direct owner.
    blockers: Map<Key, BTreeSet<Key>>,
}

/// Adds `uid` to the owner's set or takes it out, leaving no empty set. Says whether that changed anything.
pub fn enter(index: &mut Map<Key, BTreeSet<Key>>, owner: &Key, uid: &Key, is_member: bool) -> bool {
    if is_member {
        return index.entry(owner.clone()).or_default().insert(uid.clone());
    }
    let Some(members) = index.get_mut(owner) else { return false };
    let was_member = members.remove(uid);
    if members.is_empty() {
        index.remove(owner);
    }
    was_member
}

impl Store {
    pub fn get(&self, uid: &str) -> Option<&Object> {
        self.objects.get(uid).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, uid: &str) -> Option<&mut Object> {
        self.objects.get_mut(uid).map(Box::as_mut)
    }

    /// Shared with the object, if that is known.
    pub fn uid(&self, uid: &str) -> Key {
        self.get(uid).map_or_else(|| uid.into(), |object| object.id.uid.clone())
    }

    pub fn insert(&mut self, object: Box<Object>) {
        self.index(&object, true);
        self.objects.insert(object.id.uid.clone(), object);
    }

    /// Returns its UID.
    pub fn restore(&mut self, mut object: Box<Object>, stored_bytes: usize) -> Key {
        let uid = object.id.uid.clone();
        Arc::make_mut(&mut object.id).kind = self.shared_kind(&object.id.kind);
        for owner in &mut object.owners {
            *owner = self.identity(&owner.uid).unwrap_or(owner).clone();
        }
        self.index(&object, true);
        self.objects.restore(uid.clone(), object, stored_bytes);
        uid
    }

    pub fn finish_loading(&mut self) {
        for (uid, desired) in std::mem::take(&mut self.loaded_desires) {
            if let Some(object) = self.objects.restored_mut(&uid) {
                self.desired_bytes += desired.size();
                object.desired = desired;
            }
        }
    }

    pub fn shared_kind(&mut self, kind: &Kind) -> Arc<Kind> {
        let shared = self.kinds.get(kind).cloned().unwrap_or_else(|| Arc::new(kind.clone()));
        self.kinds.insert(shared.clone());
        shared
    }

    /// One to share: the object's own, or else the one by which what it owns refers to it.
    pub fn identity(&self, uid: &str) -> Option<&Arc<Identity>> {
        let referred = || self.get(self.children(uid).next()?)?.owners.iter().find(|owner| &*owner.uid == uid);
        self.get(uid).map(|object| &object.id).or_else(referred)
    }

    pub fn remove(&mut self, uid: &str) -> Option<Box<Object>> {
        let object = self.objects.remove(uid)?;
        self.index(&object, false);
        self.new_desires.insert(object.id.uid.clone());
        self.desired_bytes -= object.desired.size();
        Some(object)
    }

    pub fn set_desired(&mut self, uid: &Key, desired: Tree) {
        let Some(object) = self.objects.get_mut(uid) else { return };
        self.desired_bytes = self.desired_bytes + desired.size() - object.desired.size();
        object.desired = desired;
        self.new_desires.insert(uid.clone());
    }

    pub fn set_owners(&mut self, uid: &str, owners: Box<[Arc<Identity>]>) {
        if let Some(mut object) = self.objects.remove(uid) {
            self.index(&object, false);
            let former = std::mem::replace(&mut object.owners, owners);
            self.insert(object);
            former.iter().for_each(|owner| self.release(&owner.uid));
        }
    }

    fn index(&mut self, object: &Object, is_present: bool) {
        for owner in &object.owners {
            enter(&mut self.children, &owner.uid, &object.id.uid, is_present);
        }
        if let Some(owner) = object.owners.first() {
            enter(&mut self.blockers, &owner.uid, &object.id.uid, is_present && object.blocks_its_owner());
        }
    }

    /// Notes whether the object now blocks its owner, and says whether that is news.
    pub fn review_blocking(&mut self, uid: &str) -> bool {
        let Some(object) = self.objects.get(uid) else { return false };
        object
            .owners
            .first()
            .is_some_and(|owner| enter(&mut self.blockers, &owner.uid, &object.id.uid, object.blocks_its_owner()))
    }

    /// A pod that blocks this workload, directly or through a ReplicaSet, and whether it is of the present template.
    pub fn blocker(&self, workload: &Object) -> Option<(&Object, bool)> {
        const PODS_WEIGHED: usize = 16;
        fn metadata<'a>(object: &'a Object, map: &str, key: &str) -> Node<'a> {
            object.desired.root().get("metadata").get(map).get(key)
        }
        let builtin = workload.builtin().filter(|builtin| builtin.keeps_pods())?;
        let is_current = |pod: &Object| {
            let (its, wanted) = match (builtin, pod.owners.first().and_then(|owner| self.get(&owner.uid))) {
                (Builtin::StatefulSet, _) => {
                    (metadata(pod, "labels", "controller-revision-hash"), workload.status.root().get("updateRevision"))
                }
                (Builtin::DaemonSet, _) => (
                    metadata(pod, "labels", "pod-template-generation"),
                    metadata(workload, "annotations", "deprecated.daemonset.template.generation"),
                ),
                (Builtin::Deployment, Some(set)) => {
                    [set, workload].map(|object| metadata(object, "annotations", "deployment.kubernetes.io/revision")).into()
                }
                _ => return true,
            };
            its == wanted || !its.exists() || !wanted.exists()
        };
        let holders = self
            .children(&workload.id.uid)
            .take(if builtin == Builtin::Deployment { usize::MAX } else { 0 })
            .chain([&workload.id.uid]);
        let pods = holders
            .filter_map(|uid| self.blockers.get(uid))
            .flat_map(|pods| pods.iter().take(PODS_WEIGHED))
            .filter_map(|uid| self.get(uid));
        pods.map(|pod| (pod, is_current(pod))).min_by_key(|(pod, is_current)| (!is_current, pod.standing.since))
    }

    pub fn children(&self, uid: &str) -> impl Iterator<Item = &Key> {
        self.children.get(uid).into_iter().flatten()
    }

    pub fn has_children(&self, uid: &str) -> bool {
        self.children.contains_key(uid)
    }

    /// Drops a deleted object once nothing refers to it, and then those of its owners that it alone kept.
    pub fn release(&mut self, uid: &Key) {
        let mut candidates = vec![uid.clone()];
        while let Some(uid) = candidates.pop() {
            for uid in self.done_family(uid).unwrap_or_default() {
                candidates.extend(self.remove(&uid).iter().flat_map(|object| &object.owners).map(|owner| owner.uid.clone()));
            }
        }
    }

    /// The object and all that it owns, if every one is deleted and accounted for. Only a cycle leaves more than one such.
    fn done_family(&self, uid: Key) -> Option<Vec<Key>> {
        let is_done = |object: &Object| object.gone && object.ending.as_ref().is_none_or(|ending| !ending.awaits_reason);
        let mut family = self.get(&uid).is_some_and(is_done).then(|| vec![uid])?;
        let mut visited = 0;
        while let Some(owner) = family.get(visited).cloned() {
            for child in self.children(&owner) {
                self.get(child).filter(|child| is_done(child) && family.len() <= MAX_OWNER_DEPTH)?;
                family.extend((!family.contains(child)).then(|| child.clone()));
            }
            visited += 1;
        }
        Some(family)
    }

    /// The owners of `object`, nearest first, as far as they are known. In a cycle, the least UID is the top for all.
    pub fn chain(&self, object: &Object) -> Vec<Arc<Identity>> {
        let mut chain: Vec<Arc<Identity>> = Vec::new();
        let mut current = Some(object);
        while let Some(owner) = current.and_then(|current| self.parent(current)).filter(|_| chain.len() < MAX_OWNER_DEPTH) {
            let visited = || std::iter::once(&object.id).chain(&chain).enumerate();
            if let Some((start, _)) = visited().find(|(_, id)| id.uid == owner.uid) {
                let top = visited().skip(start).min_by_key(|(_, id)| &id.uid).map_or(0, |(index, _)| index);
                chain.truncate(top);
                break;
            }
            current = self.get(&owner.uid);
            chain.push(current.map_or(owner, |known| &known.id).clone());
        }
        chain
    }

    /// Its controller, unless that is gone and another owner is not.
    fn parent<'a>(&self, object: &'a Object) -> Option<&'a Arc<Identity>> {
        let is_present =
            |owner: &&Arc<Identity>| object.owners.len() > 1 && self.get(&owner.uid).is_some_and(|owner| !owner.gone);
        object.owners.iter().find(is_present).or(object.owners.first())
    }

    pub fn top(&self, object: &Object) -> Arc<Identity> {
        self.chain(object).pop().unwrap_or_else(|| object.id.clone())
    }
}
