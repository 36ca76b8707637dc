//! Add-ons through the Fleet that is part of Rancher.
//!
//! Rancher makes a Fleet Cluster in the workspace that the management Cluster names, and labels it
//! with the cluster's id. See `createCluster` in rancher/rancher,
//! pkg/controllers/provisioningv2/fleetcluster/fleetcluster.go.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::core::{NotUsed, Object};
use rollcall_clients::kubernetes::{Api, Kube};
use rollcall_core::names::dns_label;
use rollcall_core::{Reason, Result};
use serde::Deserialize;
use serde_json::json;

use crate::blueprint::{Home, Installation, ObjectKind, Rendering};
use crate::fleet;
use crate::rancher::MANAGEMENT;

const CLUSTER_ID_LABEL: &str = "management.cattle.io/cluster-name";

type ManagementCluster = Object<Option<ManagementSpec>, NotUsed>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManagementSpec {
    fleet_workspace_name: Option<String>,
}

/// By the cluster's id.
pub(super) async fn homes(kube: &Kube) -> Result<BTreeMap<String, Home>> {
    let api: Api<ManagementCluster> = kube.dynamic(MANAGEMENT.dynamic(), None);
    let mut homes = BTreeMap::new();
    let listed = api.list("", |cluster| {
        let id = cluster.name_any();
        let workspace = cluster.spec.and_then(|spec| spec.fleet_workspace_name);
        let workspace = workspace.filter(|name| !name.is_empty());
        if let Some(uid) = cluster.metadata.uid {
            homes.insert(id, Home { uid, workspace });
        }
    });
    match listed.await {
        // A source works without this right, and so do its projects and members.
        Err(problem) if problem.reason == Reason::Forbidden => Ok(BTreeMap::new()),
        listed => listed.map(|_| homes),
    }
}

pub(super) fn render(addon: &Installation<'_>, rendering: &mut Rendering) -> Result<()> {
    let id = addon.cluster.handle;
    let Some(home) = addon.cluster.home else {
        let why = format!("the management Cluster `{id}` is in no listing");
        let remedy = "If this lasts, let rollcall list `clusters.management.cattle.io`.";
        return Err(Reason::NotReady.because(why).with_remedy(remedy));
    };
    let Some(workspace) = &home.workspace else {
        let why = format!("Rancher has not put `{id}` into a Fleet workspace");
        let remedy = "Wait, or set `spec.fleetWorkspaceName` on its management Cluster.";
        return Err(Reason::NotReady.because(why).with_remedy(remedy));
    };
    // The name that Rancher shows can be edited, and two clusters can have the same.
    let name = dns_label(&format!("{id}-{}", addon.name));
    // A target's `clusterName` would match that name too. See `NewClusterMatcher` in rancher/fleet,
    // internal/cmd/controller/target/matcher/clustermatcher.go.
    let target = json!({"clusterSelector": {"matchLabels": {CLUSTER_ID_LABEL: id}}});
    let object = |kind: &'static ObjectKind| kind.object(workspace, &name);
    fleet::blueprint::render(addon, object, &target, rendering);
    Ok(())
}
