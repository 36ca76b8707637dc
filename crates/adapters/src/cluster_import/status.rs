//! The status that shows a reconcile's outcome on a ClusterImport.

use jiff::Timestamp;
use rollcall_clients::kubernetes::Condition;
use rollcall_core::{Action, ClusterState, Outcome, TargetOutcome};

use super::wire::{ClusterImportStatus, TargetStatus};
use crate::common::kubernetes_source::describe_problem;

const READY: &str = "Ready";

/// The status for `outcome`, which came of reading this generation of the spec. The same outcome
/// gives the same status as `current`, so that an unchanged cluster costs no write.
pub(super) fn status_of(
    outcome: &Outcome,
    generation: i64,
    current: Option<&ClusterImportStatus>,
) -> ClusterImportStatus {
    ClusterImportStatus {
        conditions: vec![ready_condition(outcome, generation, current)],
        targets: outcome.targets.iter().map(target_status).collect(),
    }
}

fn ready_condition(
    outcome: &Outcome,
    generation: i64,
    current: Option<&ClusterImportStatus>,
) -> Condition {
    let status = if outcome.state == ClusterState::Registered {
        "True"
    } else {
        "False"
    };
    let worst_problem = outcome
        .all_problems()
        .max_by_key(|(_, problem)| problem.class());
    let message = match worst_problem {
        Some((target, problem)) => describe_problem(target, problem),
        None => String::new(),
    };
    // The time of the last transition moves only when the status flips.
    let unchanged = current
        .into_iter()
        .flat_map(|current| &current.conditions)
        .find(|condition| condition.kind == READY && condition.status == status)
        .filter(|condition| !condition.last_transition_time.is_empty());
    let last_transition_time = match unchanged {
        Some(condition) => condition.last_transition_time.clone(),
        None => format!("{:.0}", Timestamp::now()),
    };
    Condition {
        kind: READY.into(),
        status: status.into(),
        // A condition's reason is in CamelCase, as the names of the states are.
        reason: format!("{:?}", outcome.state),
        message,
        observed_generation: generation,
        last_transition_time,
    }
}

fn target_status(result: &TargetOutcome) -> TargetStatus {
    let name = result.target.clone();
    if let Some(problem) = &result.problem {
        return TargetStatus {
            name,
            outcome: problem.reason.to_string(),
            message: problem.cause().to_owned(),
        };
    }
    let outcome = match result.action {
        Action::None | Action::Remove | Action::Release => "absent",
        _ => "registered",
    };
    TargetStatus {
        name,
        outcome: outcome.into(),
        message: String::new(),
    }
}
