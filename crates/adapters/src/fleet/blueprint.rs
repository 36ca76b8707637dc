//! A Blueprint in Fleet: a HelmOp or a GitRepo for each add-on.
//!
//! The fields are those of rancher/fleet, charts/fleet-crd/templates/crds.yaml.

use rollcall_core::Result;
use serde_json::{Value, json};

use crate::blueprint::{
    AddonSource, Git, Helm, Installation, ObjectKind, ObjectRef, Renderer, Rendering,
};

const API_VERSION: &str = "fleet.cattle.io/v1alpha1";
const HELM_OP: ObjectKind = ObjectKind::new(API_VERSION, "HelmOp", "helmops");
const GIT_REPO: ObjectKind = ObjectKind::new(API_VERSION, "GitRepo", "gitrepos");
pub(crate) const KINDS: &[ObjectKind] = &[HELM_OP, GIT_REPO];

/// Each cluster has a GitRepo of its own, and Fleet's default is 15 seconds. It is spelled as Go
/// prints a duration, so that it is no change if a controller writes the object back.
const POLLING_INTERVAL: &str = "10m0s";

pub(crate) struct FleetRenderer;

impl Renderer for FleetRenderer {
    fn engine(&self) -> Option<&'static str> {
        Some("fleet")
    }

    fn render_addon(&self, addon: &Installation<'_>, rendering: &mut Rendering) -> Result<()> {
        let target = json!({"clusterName": addon.cluster.handle});
        render(addon, |kind| addon.object(kind), &target, rendering);
        Ok(())
    }
}

/// Renders an add-on for the cluster that `target` picks. `object` names it in the workspace.
pub(crate) fn render(
    addon: &Installation<'_>,
    object: impl Fn(&'static ObjectKind) -> ObjectRef,
    target: &Value,
    rendering: &mut Rendering,
) {
    match addon.source {
        AddonSource::Helm(helm) => rendering.add(object(&HELM_OP), helm_op(addon, helm, target)),
        AddonSource::Git(git) => {
            addon.report_ignored_values(rendering);
            rendering.add(object(&GIT_REPO), git_repo(addon, git, target));
        }
    }
}

fn helm_op(addon: &Installation<'_>, helm: &Helm, target: &Value) -> Value {
    let mut options = json!({
        "version": helm.version,
        "releaseName": addon.name,
        "values": addon.values,
        // Otherwise Fleet would treat the values as a template of its own.
        "disablePreProcess": true,
    });
    if helm.is_oci() {
        options["repo"] = json!(format!("{}/{}", helm.repository, helm.chart));
    } else {
        options["repo"] = json!(helm.repository);
        options["chart"] = json!(helm.chart);
    }
    json!({"spec": {
        "helm": options,
        "defaultNamespace": addon.namespace(),
        "targets": [target],
    }})
}

fn git_repo(addon: &Installation<'_>, git: &Git, target: &Value) -> Value {
    json!({"spec": {
        "repo": git.repository,
        "branch": git.branch,
        "paths": [addon.path],
        "pollingInterval": POLLING_INTERVAL,
        // This forces every object into the namespace and rejects cluster-scoped ones, so it is
        // set only if the add-on asks for it.
        "targetNamespace": addon.explicit_namespace,
        "targets": [target],
    }})
}
