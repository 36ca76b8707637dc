//! `sync`, and `status`, which is its plan.

use rollcall_core::{ClusterId, EventReason};
use rollcall_engine::Mode;
use rollcall_engine::queue::Queues;

use super::Invocation;
use crate::args::Sync;
use crate::exit::{Exit, Result};
use crate::output::{self, Tense};

pub(super) async fn sync(call: &Invocation, args: &Sync) -> Result {
    let clusters = call.narrowed(args.cluster.as_deref()).await?;
    let clusters = clusters.as_deref();
    match call.app.queues() {
        _ if args.dry_run => Ok(call.show_report(&call.reconcile(clusters, Mode::DryRun).await, Tense::Planned)),
        None => Ok(call.show_report(&call.reconcile(clusters, Mode::Apply).await, Tense::Done)),
        Some(queues) => {
            let (events, exit) = enqueue(call, clusters, &queues).await?;
            call.show_enqueued(events);
            Ok(exit)
        }
    }
}

async fn enqueue(call: &Invocation, clusters: Option<&[ClusterId]>, queues: &Queues) -> Result<(usize, Exit)> {
    if let Some(clusters) = clusters {
        queues.send(clusters.iter().map(|id| call.event(id, EventReason::Changed)).collect()).await?;
        return Ok((clusters.len(), Exit::Well));
    }
    let swept = call.app.sweep(&call.scope, queues, call.deadline()).await;
    swept.problems.iter().for_each(|it| output::note(&it.problem.to_string()));
    Ok((swept.events, Exit::failed_if(!swept.problems.is_empty())))
}

pub(super) async fn status(call: &Invocation, cluster: Option<&str>) -> Result {
    let report = call.reconcile(call.narrowed(cluster).await?.as_deref(), Mode::DryRun).await;
    call.show_report(&report, Tense::Standing);
    Ok(Exit::failed_if(report.has_failure()))
}
