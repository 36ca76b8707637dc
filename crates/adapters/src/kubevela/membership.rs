//! What `vela cluster join` and `vela cluster detach` do beside writing the Secret
//! (kubevela/kubevela, `pkg/multicluster/cluster_management.go`).

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use rollcall_clients::kubernetes::{Api, Kube, Resource};
use rollcall_core::{Labels, Reason, Result};
use serde_json::{Value, json};

use super::compression::without_cluster;
use super::wire::{RESOURCE_TRACKER, ResourceTracker};
use crate::common::objects::require_identity;

/// KubeVela's namespace, on the hub and in every joined cluster.
pub(super) const SYSTEM_NAMESPACE: &str = "vela-system";

/// Creates KubeVela's namespace in the cluster. Returns the cluster's version, in the form that
/// KubeVela keeps in an annotation.
pub(super) async fn join(cluster: Kube) -> Result<String> {
    let namespaces = cluster.all::<Namespace>();
    if namespaces.get(SYSTEM_NAMESPACE).await?.is_none() {
        let namespace = Resource::NAMESPACE.object(None, SYSTEM_NAMESPACE, json!({}));
        namespaces.create(&namespace).await?;
    }
    let read_version = |client: kube::Client| async move { client.apiserver_version().await };
    let info = cluster.run("GET /version", read_version).await?;
    let version = Labels::from([
        ("major".into(), info.major),
        ("minor".into(), info.minor),
        ("gitVersion".into(), info.git_version),
        ("platform".into(), info.platform),
    ]);
    Ok(json!(version).to_string())
}

/// Takes the cluster out of every ResourceTracker, so that no Application waits to clean up in a
/// cluster that it can no longer reach.
pub(super) async fn detach(hub: &Kube, cluster: &str) -> Result<()> {
    let trackers: Api<ResourceTracker> = hub.dynamic(RESOURCE_TRACKER.dynamic(), None);
    let mut affected = Vec::new();
    let note_if_affected = |mut tracker| {
        if let Some(spec) = spec_patch(&mut tracker, cluster) {
            affected.push((tracker, spec));
        }
    };
    // A hub without the CRD has no trackers.
    if let Err(problem) = trackers.list("", note_if_affected).await
        && problem.reason != Reason::NotFound
    {
        return Err(problem);
    }
    let saves = affected
        .iter()
        .map(|(tracker, spec)| save(&trackers, tracker, spec));
    try_join_all(saves).await?;
    Ok(())
}

/// A merge patch of the tracker's spec, which this takes. `None` if it has nothing in the cluster.
fn spec_patch(tracker: &mut ResourceTracker, cluster: &str) -> Option<Value> {
    let spec = tracker.spec.take()?;
    let Some(compression) = spec.compression.filter(|it| it.is_used()) else {
        let kept = without_cluster(spec.managed_resources, cluster)?;
        return Some(json!({"managedResources": kept}));
    };
    match compression.without_cluster(cluster) {
        Ok(data) => Some(json!({"compression": {"data": data?}})),
        // One odd tracker must not keep every cluster from being removed.
        Err(error) => {
            let tracker = tracker.name_any();
            tracing::warn!(
                cluster,
                tracker,
                "a ResourceTracker is left as it is: {error}"
            );
            None
        }
    }
}

async fn save(
    trackers: &Api<ResourceTracker>,
    tracker: &ResourceTracker,
    spec: &Value,
) -> Result<()> {
    require_identity(tracker)?;
    let patch = json!({
        "metadata": {"resourceVersion": tracker.resource_version()},
        "spec": spec,
    });
    trackers.merge(&tracker.name_any(), &patch).await?;
    Ok(())
}
