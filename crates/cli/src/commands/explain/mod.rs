//! `explain`: why one cluster is, or is not, in each target.

mod steps;

use rollcall_engine::ClusterReport;
use serde_json::json;
pub(super) use steps::{steps, with_checks};

use super::Invocation;
use super::locate::may_be_called;
use crate::exit::{Exit, Result};
use crate::output;

pub(super) async fn explain(call: &Invocation, cluster: &str) -> Result {
    let only_target = call.scope.target.as_deref();
    let engine = call.app.engine();
    engine.keep_details();
    let past = super::history::Past::new(call, cluster);
    // This plans the cluster once, where `locate` would plan it before, and wait twice for a hung target.
    let candidates = call.candidates_for(cluster).await;
    let mut reports = engine
        .explain(&candidates, only_target, call.deadline())
        .await;
    // A workspace that shows no cluster has no name, and is still what the operator asks about.
    let is_meant = |report: &ClusterReport| may_be_called(&report.outcome, cluster);
    let may_be_skipped = reports.iter().all(|report| report.outcome.name.is_none());
    if reports.iter().any(is_meant) {
        reports.retain(is_meant);
    } else {
        match past.locate().await {
            Ok(ids) => {
                reports = engine.explain(&ids, only_target, call.deadline()).await;
                // A reconcile covers a whole origin. An id without a cluster's key stands for all of it.
                reports.retain(|report| {
                    (ids.iter()).any(|id| *id == report.outcome.id || id.key().is_none())
                });
            }
            Err(_) if may_be_skipped && !reports.is_empty() => {}
            Err(failure) => return Err(failure),
        }
    }
    let mut as_json = Vec::new();
    let mut as_text = Vec::new();
    let mut has_failure = false;
    for report in &reports {
        let outcome = &report.outcome;
        let mut details = engine.details(&outcome.id);
        details.stopped_at.clone_from(&report.stopped_at);
        let mut steps = steps(call, outcome, &details).await;
        steps.extend(past.departures(outcome, &details).await);
        let name = outcome.name.as_deref().unwrap_or(cluster);
        as_json.push(json!({"plan": output::detailed(outcome, &details), "steps": steps}));
        let rows = output::findings(&with_checks(steps, outcome, &details));
        as_text.push(format!("{name} ({})\n{rows}", outcome.id));
        has_failure |= outcome.has_failure() || output::fails_check(outcome, &details);
    }
    call.show(&json!({"clusters": as_json}), || as_text.join("\n"));
    Ok(Exit::failed_if(has_failure))
}
