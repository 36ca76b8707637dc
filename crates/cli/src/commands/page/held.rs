//! What rollcall would take away, and keeps until a person decides.

use std::collections::BTreeSet;

use rollcall_core::{Outcome, Reason};

use super::name_of;
use crate::commands::Invocation;
use crate::output::{self, Status};

#[derive(Default)]
pub(super) struct Held {
    /// What a change of the config would take, and `safety` keeps.
    pub changes: Vec<HeldCluster>,
    /// The missing clusters that are not removed.
    pub removals: Vec<HeldCluster>,
    /// Why the list may be short.
    pub gap: Option<String>,
}

pub(super) struct HeldCluster {
    pub id: String,
    pub name: String,
    pub what: String,
}

impl Held {
    pub(super) async fn read(call: &Invocation, status: &Status, is_filtered: bool) -> Self {
        let report = &status.report;
        let fleet_has = |reason| report.problems.iter().any(|it| it.problem.reason == reason);
        // The caps on removal are for a whole source, so their alarm is the sweep's, not a cluster's.
        let is_capped = |outcome: &Outcome| {
            report.problems.iter().any(|it| {
                it.problem.reason == Reason::RemovalHeld
                    && it.source.as_ref() == Some(&outcome.id.origin.source)
            })
        };
        let removal = |outcome: &Outcome| {
            let problem = outcome.problems.iter().find(|it| {
                it.reason == Reason::RemovalHeld
                    || it.reason == Reason::Missing && is_capped(outcome)
            })?;
            Some(HeldCluster {
                id: outcome.id.to_string(),
                name: name_of(outcome.name.as_deref(), &outcome.id),
                what: problem.cause().to_string(),
            })
        };
        let mut held = Self {
            removals: report.clusters.iter().filter_map(removal).collect(),
            ..Self::default()
        };
        let mut problems = report.clusters.iter().flat_map(Outcome::all_problems);
        // The count reads the fleet once more, so it is made only when something waits.
        if fleet_has(Reason::ChangeHeld)
            || problems.any(|(_, it)| it.reason == Reason::ChangeWaiting)
        {
            held.count_change(call, status, is_filtered).await;
        }
        held
    }

    async fn count_change(&mut self, call: &Invocation, status: &Status, is_filtered: bool) {
        let engine = call.app.engine();
        let counting = engine.count_change(&call.scope.sources, call.deadline());
        let mut change = match counting.await {
            Ok(change) => change,
            Err(problem) => {
                self.gap = Some(format!("What `safety` holds could not be read: {problem}"));
                return;
            }
        };
        change.narrow(&call.scope);
        if change.uncounted > 0 {
            let clusters = output::count(change.uncounted, "cluster");
            self.gap = Some(format!("{clusters} could not be read in full."));
        }
        let shown = BTreeSet::from_iter(status.report.clusters.iter().map(|it| &it.id));
        for cluster in &change.clusters {
            let losses = cluster.losses.iter();
            let losses = losses.map(|loss| format!("{}: {}", loss.target, loss.summary()));
            if !is_filtered || shown.contains(&cluster.id) {
                self.changes.push(HeldCluster {
                    id: cluster.id.to_string(),
                    name: name_of(cluster.name.as_deref(), &cluster.id),
                    what: Vec::from_iter(losses).join("; "),
                });
            }
        }
    }

    pub(super) fn total(&self) -> usize {
        let clusters = self.changes.iter().chain(&self.removals);
        BTreeSet::from_iter(clusters.map(|it| &it.id)).len()
    }
}
