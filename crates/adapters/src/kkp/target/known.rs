//! What was last read of each external cluster. KKP's listing shows neither a server nor a mark, so
//! without this a search would have to read every kubeconfig.

use std::collections::{HashMap, HashSet};

use rollcall_core::{ClusterId, Entry};
use rollcall_reconciler::Query;

use super::wire::ExternalCluster;
use crate::common::index::Index;

#[derive(Default)]
pub(super) struct Known {
    by_id: HashMap<String, (ExternalCluster, Entry)>,
    index: Index,
    /// The ids of those that are to be read again before a listing relies on them.
    distrusted: HashSet<String>,
    /// The ids that records have given, and that are yet to be read.
    recalled: HashMap<ClusterId, String>,
}

impl Known {
    pub(super) fn insert(&mut self, cluster: &ExternalCluster, entry: &Entry) {
        self.index.insert(entry);
        self.distrusted.remove(&cluster.id);
        let read = (cluster.clone(), entry.clone());
        self.by_id.insert(cluster.id.clone(), read);
    }

    pub(super) fn remove(&mut self, id: &str) {
        self.index.remove(id);
        self.by_id.remove(id);
    }

    /// Forgets the clusters that a whole listing lacks.
    pub(super) fn retain_listed(&mut self, listing: &[ExternalCluster]) {
        let listed: HashSet<&String> = listing.iter().map(|cluster| &cluster.id).collect();
        self.by_id.retain(|id, _| {
            let is_listed = listed.contains(id);
            if !is_listed {
                self.index.remove(id);
            }
            is_listed
        });
    }

    pub(super) fn cluster(&self, id: &str) -> Option<&ExternalCluster> {
        self.by_id.get(id).map(|(cluster, _)| cluster)
    }

    /// Says whether anything is known.
    pub(super) fn distrust(&mut self) -> bool {
        self.distrusted = self.by_id.keys().cloned().collect();
        !self.distrusted.is_empty()
    }

    pub(super) fn trusted_entry(&self, id: &str) -> Option<&Entry> {
        self.entry(id).filter(|_| !self.distrusted.contains(id))
    }

    fn entry(&self, id: &str) -> Option<&Entry> {
        self.by_id.get(id).map(|(_, entry)| entry)
    }

    pub(super) fn recall(&mut self, query: &Query, id: &str) {
        if !self.by_id.contains_key(id) {
            self.recalled.insert(query.id.clone(), id.into());
        }
    }

    /// Where to look first for the query's own entry. A record's id is tried once for each time
    /// that it is recalled.
    pub(super) fn likely_id(&mut self, query: &Query) -> Option<String> {
        let recalled = self.recalled.remove(&query.id);
        recalled.or_else(|| self.owned_by(query).into_iter().next())
    }

    /// The ids of the query's own entries.
    pub(super) fn owned_by(&self, query: &Query) -> Vec<String> {
        let is_own = |id: &String| self.entry(id).is_some_and(|entry| query.owns(entry));
        self.index.find(query).into_iter().filter(is_own).collect()
    }
}
