//! What a Blueprint's status says of each cluster, and of the whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::addons::AddonState;
use crate::converge::Report;
use crate::kind::BlueprintStatus;
use crate::rollout::Hold;
use crate::stored::BlueprintHandle;

/// How many problems or clusters a condition quotes. The log and `clusterStates` have them all.
const QUOTED: usize = 10;

// How one cluster is doing with one Blueprint.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum ClusterState {
    Healthy,
    Waiting,
    Progressing,
    Stopped,
    Unhealthy,
    Failed,
}

impl ClusterState {
    /// Each with its name in metrics.
    pub const ALL: [(Self, &str); 6] = [
        (Self::Healthy, "healthy"),
        (Self::Waiting, "waiting"),
        (Self::Progressing, "progressing"),
        (Self::Stopped, "stopped"),
        (Self::Unhealthy, "unhealthy"),
        (Self::Failed, "failed"),
    ];
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ClusterStatus {
    pub name: String,
    /// `target/ID` or `source/ID`.
    pub platform: String,
    pub state: ClusterState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// The state of a cluster whose writes went well. It is the same just before the platform's first
/// word as just after a write, so that a pass in between changes no status.
pub(crate) fn of_addons(
    addons: &[AddonState],
    hold: Option<&Hold>,
) -> (ClusterState, Option<String>) {
    let faults = addons
        .iter()
        .filter_map(|it| Some(format!("`{}`: {}", it.name, it.fault()?)));
    let faults = Vec::from_iter(faults.take(QUOTED));
    let pending = addons.iter().filter(|addon| !addon.is_done());
    let pending = Vec::from_iter(pending.map(|addon| addon.name.as_str()).take(QUOTED));
    let (state, message) = match hold {
        _ if !faults.is_empty() => (ClusterState::Unhealthy, faults.join("; ")),
        Some(Hold::Stop(why)) => (ClusterState::Stopped, why.clone()),
        Some(Hold::Turn(why)) => (ClusterState::Waiting, why.clone()),
        None if pending.is_empty() => return (ClusterState::Healthy, None),
        None => (
            ClusterState::Progressing,
            format!("waiting for `{}`", pending.join("`, `")),
        ),
    };
    (state, Some(message))
}

/// `Ready`'s reason and message. The reason is `Applied` if all is well.
pub(crate) fn readiness(report: &Report) -> (&'static str, String) {
    if !report.problems.is_empty() {
        return ("Failed", quoted(report.problems.iter().cloned()));
    }
    let mut ailing: Vec<&ClusterStatus> = report.states.iter().collect();
    ailing.retain(|cluster| cluster.state != ClusterState::Healthy);
    ailing.sort_by_key(|cluster| std::cmp::Reverse(cluster.state));
    let has = |state: ClusterState| ailing.iter().any(|cluster| cluster.state == state);
    let reason = if has(ClusterState::Stopped) {
        "RolloutStopped"
    } else if has(ClusterState::Unhealthy) {
        "Unhealthy"
    } else if ailing.is_empty() {
        "Applied"
    } else {
        "Progressing"
    };
    let lines = ailing.iter().map(|it| {
        let message = it.message.as_deref().unwrap_or("");
        format!("{}: {}: {message}", it.platform, it.name)
    });
    (reason, quoted(lines))
}

fn quoted(lines: impl Iterator<Item = String>) -> String {
    Vec::from_iter(lines.take(QUOTED)).join("\n")
}

/// The status, apart from its inventory.
pub(crate) fn summarize(blueprint: &BlueprintHandle<'_>, report: &Report) -> BlueprintStatus {
    let (reason, message) = readiness(report);
    let ready = blueprint.condition("Ready", reason, message);
    let applied = match (report.problems.is_empty(), report.has_held_change) {
        (false, _) => "Failed",
        (true, true) => "Held",
        (true, false) => "Applied",
    };
    let rolled_out = if applied == "Applied" {
        blueprint.generation()
    } else {
        blueprint.rolled_out_generation()
    };
    BlueprintStatus {
        conditions: Some(vec![
            ready,
            blueprint.condition("Applied", applied, String::new()),
        ]),
        clusters: i64::try_from(report.clusters.len()).ok(),
        unsupported: Some(report.unsupported.iter().cloned().collect()),
        leftovers: i64::try_from(report.leftovers).ok(),
        cluster_states: Some(report.states.iter().cloned().collect()),
        rolled_out_generation: rolled_out,
        inventory: None,
    }
}
