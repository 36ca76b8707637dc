//! The small commands that only look.

use rollcall_core::{Verdict, document, kubeconfig};
use serde_json::json;

use super::Invocation;
use crate::exit::{Exit, Failure, Result, usage};
use crate::output;

pub(super) fn validate(call: &Invocation) -> Exit {
    let config = &call.app.config;
    let (sources, targets): (Vec<_>, Vec<_>) = (config.sources.keys().collect(), config.targets.keys().collect());
    let counts = format!("{}, {}", output::count(sources.len(), "source"), output::count(targets.len(), "target"));
    let summary = json!({"valid": true, "instance": config.instance, "sources": sources, "targets": targets});
    call.show(&summary, || format!("{} is valid: {counts}.\n", call.location));
    Exit::Well
}

pub(super) async fn doctor(call: &Invocation) -> Exit {
    let findings = call.app.diagnose(&call.scope).await;
    call.show(&json!({"findings": findings}), || output::findings(&findings));
    Exit::failed_if(findings.iter().any(|finding| finding.verdict == Verdict::Failed))
}

/// Without the bookkeeping, which can hold the targets' tokens.
pub(super) async fn kubeconfig(call: &Invocation, cluster: &str) -> Result {
    let mut records = Vec::new();
    for id in call.locate(cluster).await? {
        records.extend(call.app.engine().record(&id).await?.filter(|record| record.credential.is_some()));
    }
    match records.as_slice() {
        [record] => {
            let config = kubeconfig::document(&record.name, &record.endpoint, record.credential.as_ref());
            call.show(&config, || document::to_yaml(&config));
            Ok(Exit::Well)
        }
        [] => Err(Failure(Exit::Failed, "no kubeconfig is stored for it; see `rollcall explain`".into())),
        several => Err(ambiguous(several.iter().map(|record| &record.id))),
    }
}

pub(super) fn ambiguous<'a>(ids: impl Iterator<Item = &'a rollcall_core::ClusterId>) -> Failure {
    usage(format!(
        "several clusters have that name; give one of: {}",
        ids.map(ToString::to_string).collect::<Vec<_>>().join(", ")
    ))
}
