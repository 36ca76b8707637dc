//! The provisioning Cluster that Rancher keeps for an import, in the import's workspace
//! (rancher/rancher, `pkg/controllers/provisioningv2/cluster`). Each step is a call of its own, so
//! that a test can look between them.

use rollcall_clients::kubernetes::{Object, Resource};
use serde_json::json;

use super::rancher::{MANAGEMENT, PROVISIONING, Rancher};
use crate::credentials::Workload;

impl Rancher {
    /// What "Change workspace" writes.
    pub async fn set_workspace(&self, id: &str, workspace: &str) {
        let patch = json!({"spec": {"fleetWorkspaceName": workspace}});
        self.api.patch(MANAGEMENT, None, id, patch).await;
    }

    /// Makes the mirror in the cluster's present workspace. Returns the token of its kubeconfig, which
    /// is new with each mirror.
    pub async fn mirror(&self, id: &str) -> String {
        let cluster = self.api.get(MANAGEMENT, None, id).await.unwrap();
        let workspace = Some(cluster.text("/spec/fleetWorkspaceName"));
        let inside = Workload {
            server: format!("https://127.43.0.9/k8s/clusters/{id}"),
            ..Workload::default()
        };
        let secret = format!("{id}-kubeconfig");
        let data = json!({"stringData": {"value": inside.kubeconfig()}});
        self.api
            .ensure(Resource::SECRET, workspace, &secret, data)
            .await;

        let mut annotations = cluster.annotations();
        annotations.retain(|key, _| !key.contains("cattle.io/"));
        annotations.insert(
            "provisioning.cattle.io/management-cluster-display-name".into(),
            cluster.text("/spec/displayName").into(),
        );
        let metadata = json!({
            "labels": cluster.labels(),
            "annotations": annotations,
            "finalizers": ["wrangler.cattle.io/provisioning-cluster-remove"],
        });
        let mirror = json!({"metadata": metadata, "spec": {}});
        self.api.ensure(PROVISIONING, workspace, id, mirror).await;
        let status = json!({"ready": true, "clusterName": id, "clientSecretName": secret});
        self.set_status(PROVISIONING, workspace, id, status).await;
        inside.token().into()
    }

    /// `doClusterRemove`, for a mirror that is being deleted. It takes the management Cluster along,
    /// unless that is in another workspace by now.
    pub async fn finalize_mirror(&self, id: &str, workspace: &str) {
        let cluster = self.api.get(MANAGEMENT, None, id).await;
        if cluster.is_some_and(|cluster| cluster.text("/spec/fleetWorkspaceName") == workspace) {
            self.api.delete(MANAGEMENT, None, id).await;
        }
        let done = json!({"metadata": {"finalizers": null}});
        self.api
            .patch(PROVISIONING, Some(workspace), id, done)
            .await;
        let secret = format!("{id}-kubeconfig");
        self.api
            .delete(Resource::SECRET, Some(workspace), &secret)
            .await;
    }
}
