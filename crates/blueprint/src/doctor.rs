//! The Blueprints' part of `doctor`.

use rollcall_core::{Finding, Verdict};

use crate::Controller;
use crate::snapshot::Collection;

impl Controller {
    /// Makes a dry run, and checks the rights to each kind that the Blueprints use now.
    pub async fn diagnose(&self) -> Vec<Finding> {
        let pass = match self.dry_run().await {
            Ok(pass) => pass,
            Err(problem) => return vec![Finding::of_result("listing", Err(problem))],
        };
        let mut findings = Vec::new();
        let mut inputs = self.inputs();
        if let Some(blueprints) = inputs.next() {
            findings.push(permits(&blueprints, &["list", "patch"]).await);
            findings.push(permits_watching(&blueprints).await);
        }
        for clusters in inputs {
            findings.push(permits_watching(&clusters).await);
        }
        for objects in &pass.collections {
            findings.push(permits(objects, &["get", "create", "patch", "delete"]).await);
            findings.push(permits_watching(objects).await);
        }
        for blueprint in pass.blueprints {
            let verdict = match (&blueprint.unready, blueprint.problems.is_empty()) {
                (None, _) => Verdict::Ok,
                (Some(_), true) => Verdict::Warning,
                (Some(_), false) => Verdict::Failed,
            };
            let detail = match blueprint.unready {
                Some(why) => why.replace('\n', "; "),
                None => format!("ready, with {} changes to make", blueprint.changes.len()),
            };
            findings.push(verdict.of(blueprint.name, detail));
        }
        findings
    }
}

async fn permits(collection: &Collection, verbs: &[&str]) -> Finding {
    let Collection { api, resource, .. } = collection;
    api.kube().permits(*resource, api.namespace(), verbs).await
}

async fn permits_watching(collection: &Collection) -> Finding {
    let mut finding = permits(collection, &["list", "watch"]).await;
    if finding.verdict == Verdict::Failed {
        finding.verdict = Verdict::Warning;
        finding.detail += ", so they are polled";
    }
    finding
}
