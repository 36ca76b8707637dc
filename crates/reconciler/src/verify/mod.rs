//! Tests whether the credential that each entry holds works in its cluster.
//!
//! | Module | Job |
//! |---|---|
//! | `entry` | finds out which credential an entry holds, and tests it |
//! | `recent` | hands a result to a worker in the same process |
//! | `doctor` | sums the stored results up |
//! | `sweep::verify` | tests many entries, and sends an event where there is something to store or repair |
//! | `reconcile::verify` | tests again for such an event, tells the planner, and stores the result |
//! | `store::checks` | what is stored, and how often |

mod doctor;
mod entry;
mod recent;

use std::collections::BTreeMap;

use jiff::SignedDuration;
pub(crate) use recent::Recent;
use rollcall_clients::lock;
use rollcall_core::plan::ClusterFacts;
use rollcall_core::{
    CheckState, ClusterId, Duration, EntryCheck, Event, EventReason, Outcome, Permission,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::Checks;
use crate::{Engine, SweepProblem};

/// A credential counts as expiring from this long before its end.
pub const EXPIRES_SOON: SignedDuration = SignedDuration::from_hours(14 * 24);

/// Tests every entry's credential in its cluster. Tokens that rollcall issued are tested without this too.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct VerifyConfig {
    /// The time between two tests of an entry that works. Default: 1h.
    pub every: Duration,
    /// By target, what its credential must be allowed to do. Default: the least that the platform needs.
    pub needs: BTreeMap<String, Vec<Permission>>,
}

impl Default for VerifyConfig {
    fn default() -> Self {
        Self {
            every: Duration::seconds(3600),
            needs: BTreeMap::new(),
        }
    }
}

/// What [`Engine::verify`] found.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The clusters that have an entry, in the order of their ids.
    pub clusters: Vec<VerifiedCluster>,
    /// What could not be listed or read, and so was not tested.
    pub problems: Vec<SweepProblem>,
}

/// One cluster's entries, as they were tested.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct VerifiedCluster {
    /// The cluster.
    #[serde(flatten)]
    pub id: ClusterId,
    /// Its name in the targets.
    pub name: String,
    /// In the order of the targets' ids.
    pub targets: Vec<VerifiedEntry>,
    /// Has a worker store what is new, and repair what it can. `None` if there is nothing to do.
    #[serde(skip)]
    pub event: Option<Event>,
}

/// One entry, as it was tested.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct VerifiedEntry {
    /// The target's id.
    pub target: String,
    /// The entry's own name in the platform.
    pub object: String,
    /// What the test showed.
    pub check: EntryCheck,
    /// Its token is rollcall's own, and a new one may mend it.
    pub needs_repair: bool,
}

/// Asks the cluster's worker to test these entries. `None` if there are none.
pub(crate) fn event_for(id: &ClusterId, targets: Vec<String>) -> Option<Event> {
    let mut event = Event::new(&id.origin, EventReason::Resync);
    event.clusters = vec![id.cluster.clone()];
    event.verify = targets;
    (!event.verify.is_empty()).then_some(event)
}

impl Engine {
    /// With a config, sweeps also test the credentials that rollcall did not issue.
    pub fn verifying(mut self, config: Option<VerifyConfig>) -> Self {
        self.verify = config;
        self
    }

    /// Asks for a test of the entries that a reconcile has just written, if sweeps test every entry.
    pub fn event_to_verify(&self, outcome: &Outcome) -> Option<Event> {
        self.verify.as_ref()?;
        let written = (outcome.targets.iter())
            .filter(|target| target.action.is_change() && !outcome.has_failure())
            .filter(|_| outcome.state == rollcall_core::ClusterState::Registered)
            .map(|target| target.target.clone());
        event_for(&outcome.id, written.collect())
    }

    /// Adds the stored results to the [details](Self::details) that have just been noted.
    pub(crate) fn note_checks(&self, facts: &ClusterFacts<'_>, checks: &Checks) {
        let mut all = lock(&self.details);
        let Some(details) = all.as_mut().and_then(|all| all.get_mut(facts.id)) else {
            return;
        };
        for (target, observed) in self.targets.iter().zip(facts.targets) {
            if let Some(entry) = facts.entry_in(observed) {
                let mut check = target.stored_check(entry, facts.record, checks);
                let expires = entry.mark.as_ref().and_then(|mark| mark.expires);
                if check.state == CheckState::Works && expires.is_some_and(|at| at <= facts.now) {
                    check = CheckState::Untested
                        .because("its credential has expired since the last test");
                }
                details.checks.insert(target.id.clone(), check);
            }
        }
    }
}
