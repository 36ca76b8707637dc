//! `validate`, `doctor` and `kubeconfig`, which read the config and change nothing.

use rollcall_core::{Verdict, document, kubeconfig};
use rollcall_engine::targets::{LOGIN, TargetConfig};
use serde_json::{Value, json};

use super::Invocation;
use super::locate::ambiguous;
use crate::exit::{Exit, Result, failure, usage};
use crate::output;

/// A config that is not valid has already failed to load.
pub(super) fn validate(call: &Invocation) -> Exit {
    let config = &call.app.config;
    let summary = json!({
        "valid": true,
        "instance": config.instance,
        "sources": Vec::from_iter(config.sources.keys()),
        "targets": Vec::from_iter(config.targets.keys()),
    });
    call.show(&summary, || {
        let sources = output::count(config.sources.len(), "source");
        let targets = output::count(config.targets.len(), "target");
        format!("{} is valid: {sources}, {targets}.\n", call.location)
    });
    Exit::Success
}

pub(super) async fn doctor(call: &Invocation) -> Exit {
    let mut findings = call.app.diagnose(&call.scope).await;
    if !call.is_narrowed() {
        findings.extend(call.app.diagnose_blueprints().await);
    }
    call.show(&json!({"findings": findings}), || {
        output::findings(&findings)
    });
    let has_failed = findings
        .iter()
        .any(|finding| finding.verdict == Verdict::Failed);
    Exit::failed_if(has_failed)
}

/// Prints only the record's kubeconfig. The rest of a record can hold the targets' tokens.
pub(super) async fn kubeconfig(call: &Invocation, cluster: &str) -> Result {
    let mut records = Vec::new();
    for id in call.locate(cluster).await? {
        if let Some(record) = call.app.engine().record(&id).await?
            && record.credential.is_some()
        {
            records.push(record);
        }
    }
    let record = match records.as_slice() {
        [record] => record,
        [] => {
            return Err(failure(
                "no kubeconfig is stored for it; see `rollcall explain`",
            ));
        }
        several => return Err(ambiguous(several.iter().map(|record| &record.id))),
    };
    let config = kubeconfig::document(&record.name, &record.endpoint, record.credential.as_ref());
    call.show(&config, || document::to_yaml(&config));
    Ok(Exit::Success)
}

/// `kubeconfig --login`: prints the kubeconfig that the `pinniped` target has published.
pub(super) async fn login(call: &Invocation, cluster: &str) -> Result {
    let pinniped_targets: Vec<&String> = call
        .targets()
        .filter(|(_, target)| matches!(target, TargetConfig::Pinniped(_)))
        .map(|(id, _)| id)
        .collect();
    let [target] = pinniped_targets[..] else {
        return Err(usage(
            "--login needs one `pinniped` target; choose among several with --target",
        ));
    };
    let ids = call.locate(cluster).await?;
    let [id] = ids.as_slice() else {
        return Err(ambiguous(&ids));
    };
    let entry = call.app.engine().entry(id, target).await?;
    let Some(text) = entry.and_then(|mut entry| entry.content.settings.remove(LOGIN)) else {
        return Err(failure(
            "no login is published for it; see `rollcall explain`",
        ));
    };
    // If somebody has spoiled the published text, it is still printed. Its JSON form is then null.
    let parsed = document::first(text.as_bytes()).unwrap_or(Value::Null);
    call.show(&parsed, || text);
    Ok(Exit::Success)
}
