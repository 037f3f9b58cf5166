//! Who takes part in a rollout, and who of them has not settled.

use std::collections::BTreeMap;

use crate::model::Key;

/// The root stands apart, so that the commonest rollout, of one object, allocates nothing.
#[derive(Default)]
pub struct Roster {
    pub is_root_unsettled: bool,
    /// Whether each is unsettled.
    others: BTreeMap<Key, bool>,
    unsettled_others: usize,
}

impl Roster {
    pub fn enter(&mut self, root: &Key, uid: &Key, is_unsettled: bool) {
        if uid == root {
            self.is_root_unsettled = is_unsettled;
        } else {
            self.unsettled_others += usize::from(is_unsettled);
            self.unsettled_others -= usize::from(self.others.insert(uid.clone(), is_unsettled) == Some(true));
        }
    }

    pub fn remove(&mut self, uid: &Key) {
        self.unsettled_others -= usize::from(self.others.remove(uid) == Some(true));
    }

    pub fn is_settled(&self) -> bool {
        !self.is_root_unsettled && self.unsettled_others == 0
    }

    pub fn has_only_root(&self) -> bool {
        self.others.is_empty()
    }

    /// Each participant, the root first, and whether it is unsettled.
    pub fn into_members(self, root: &Key) -> impl Iterator<Item = (Key, bool)> + use<> {
        std::iter::once((root.clone(), self.is_root_unsettled)).chain(self.others)
    }
}
