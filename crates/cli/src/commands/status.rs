//! `status`: the plan of a sync, narrowed by its filters.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rollcall_core::Labels;
use rollcall_core::plan::ClusterDetails;
use rollcall_engine::Mode;

use super::{Invocation, page};
use crate::args;
use crate::exit::{Exit, Result};
use crate::health::{expiries, troubles};
use crate::output::{self, Status};

pub(super) async fn status(call: &Invocation, args: &args::Status) -> Result {
    let status = read(call, args).await?;
    if call.prints_html() {
        output::print(&page::render(call, &status, args).await?);
    } else {
        call.show(&status.json(), || status.text());
    }
    Ok(Exit::failed_if(status.has_failure()))
}

/// Plans every cluster, and keeps those that the filters let through.
pub(super) async fn read(call: &Invocation, args: &args::Status) -> Result<Status> {
    let clusters = call.locate_if_given(args.cluster.as_deref()).await?;
    let engine = call.app.engine();
    engine.keep_details();
    let mut report = call.reconcile(clusters.as_deref(), Mode::DryRun).await;

    let total = report.clusters.len();
    let now = Timestamp::now();
    let limit = (args.expiring).map(|soon| now.checked_add(soon.0).unwrap_or(Timestamp::MAX));
    let mut details = BTreeMap::new();
    let mut unlabelled = 0;
    report.clusters.retain(|outcome| {
        let own = engine.details(&outcome.id);
        let expires_by = |limit| expiries(outcome, &own, now).keys().any(|at| *at <= limit);
        let mut is_shown = (!args.problems || !troubles(outcome, &own, now).is_empty())
            && limit.is_none_or(expires_by);
        if let Some(selector) = args.selector.as_ref().filter(|_| is_shown) {
            let labels = labels_of(&own);
            is_shown = selector.matches(labels.as_ref().unwrap_or(&Labels::new()));
            unlabelled += usize::from(!is_shown && labels.is_none() && outcome.has_failure());
        }
        details.insert(outcome.id.clone(), own);
        is_shown
    });
    if unlabelled > 0 {
        let count = output::count(unlabelled, "failed cluster");
        output::note(&format!(
            "-l has left out {count} whose labels are unknown."
        ));
    }
    Ok(Status {
        report,
        details,
        total,
    })
}

/// The source's labels or, while it does not show the cluster, those of its entries.
pub(super) fn labels_of(details: &ClusterDetails) -> Option<Labels> {
    let entries = details.entries.values();
    let of_entries = entries.flat_map(|entry| entry.content.labels.clone());
    let known = details.labels.clone();
    known.or_else(|| (!details.entries.is_empty()).then(|| of_entries.collect()))
}
