//! Keeps the handles that a platform has made up in the cluster's record, so that another process
//! finds the entries without a listing.

use rollcall_core::{Action, ClusterId, Outcome, Problem, Record, RecordState};

use super::task::ClusterTask;
use crate::store::{Handles, LoadedRecord};
use crate::{Engine, Query};

impl Engine {
    fn query_for_own(&self, id: &ClusterId) -> Query {
        Query {
            instance: self.instance.clone(),
            id: id.clone(),
            name: None,
            server: None,
            expected: true,
        }
    }

    /// Tells each target where the record has its entry.
    pub(super) fn recall_handles(&self, id: &ClusterId, stored: &LoadedRecord) {
        for (target, kept) in &stored.handles {
            if let Some(target) = self.guarded(target.as_str()) {
                target.adapter.recall_handle(&self.query_for_own(id), kept);
            }
        }
    }

    /// The handles that the targets know, and the record does not have yet.
    pub(super) fn unkept_handles(&self, stored: &LoadedRecord) -> Handles {
        let is_maintained = |record: &&Record| {
            record.state == RecordState::Active && record.instance == self.instance
        };
        let Some(record) = stored.record.as_ref().filter(is_maintained) else {
            return Handles::new();
        };
        let query = self.query_for_own(&record.id);
        (self.targets.iter())
            .filter(|target| record.lists(&target.id))
            .filter_map(|target| {
                Some((
                    target.id.to_string(),
                    target.adapter.handle_to_keep(&query)?,
                ))
            })
            .filter(|(target, handle)| stored.handles.get(target) != Some(handle))
            .collect()
    }
}

impl ClusterTask<'_> {
    /// Follows the last plan, since only a create shows its handle.
    pub(super) async fn keep_handles(&self, mut stored: LoadedRecord, outcome: &Outcome) {
        // After either, the store may no longer hold what was loaded.
        if outcome.record == Action::Remove || outcome.problems.iter().any(Problem::is_failure) {
            return;
        }
        let unkept = self.engine.unkept_handles(&stored);
        if unkept.is_empty() {
            return;
        }
        let Some(record) = stored.record.clone() else {
            return;
        };
        stored.handles.extend(unkept);
        // The entry works without it, and the next sweep tries again.
        if let Err(problem) = self.engine.records.put(record, &mut stored).await {
            tracing::warn!(
                origin = %self.id.origin,
                target = "-",
                reason = %problem.reason,
                "the record does not have its entries' ids yet, since {}",
                problem.cause()
            );
        }
    }
}
