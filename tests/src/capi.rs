//! Plays Cluster API's controllers in one namespace of a real API server.

use rollcall_clients::kubernetes::{Object, Resource};
use serde_json::{Value, json};

use crate::credentials::{Workload, base64};
use crate::stack::ApiServer;

const FINALIZER: &str = "cluster.cluster.x-k8s.io";

/// A management cluster, of which each test has a namespace to itself.
#[derive(Clone)]
pub struct Management {
    pub api: ApiServer,
    pub namespace: String,
    pub resource: Resource,
}

impl Management {
    pub async fn v1beta2() -> Self {
        Self::new(
            ApiServer::first(),
            "cluster.x-k8s.io/v1beta2",
            Some("crds/cluster.x-k8s.io_clusters.yaml"),
        )
        .await
    }

    /// On the second API server, which serves only the older contract.
    pub async fn v1beta1() -> Self {
        Self::new(ApiServer::second(), "cluster.x-k8s.io/v1beta1", None).await
    }

    pub async fn new(api: ApiServer, version: &'static str, crd: Option<&str>) -> Self {
        let resource = Resource::new(version, "Cluster", "clusters");
        api.serve(resource, "Namespaced", crd).await;
        Self {
            namespace: api.namespace("fleet").await,
            api,
            resource,
        }
    }

    pub fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    /// A ready cluster. Returns its uid.
    pub async fn create(&self, name: &str, workload: &Workload, labels: Value) -> String {
        let uid = self.declare(name, labels).await;
        self.set_kubeconfig(name, &workload.kubeconfig()).await;
        self.set_condition(name, "ControlPlaneInitialized").await;
        uid
    }

    /// Ready clusters called `c0`, `c1` and so on.
    pub async fn create_many(&self, count: usize) -> Vec<String> {
        use futures::StreamExt;
        let names: Vec<String> = (0..count).map(|index| format!("c{index}")).collect();
        // They share one certificate, since making keys is slow.
        let template = Workload::with_certificate();
        let create = async |name| {
            let workload = Workload {
                server: Workload::address(),
                ..template.clone()
            };
            self.create(name, &workload, json!({"env": "prod"})).await;
        };
        futures::stream::iter(&names)
            .for_each_concurrent(16, |name| create(name))
            .await;
        names
    }

    /// A cluster with no control plane yet.
    pub async fn declare(&self, name: &str, labels: Value) -> String {
        let body = json!({
            "metadata": {"labels": labels, "finalizers": [FINALIZER]},
            "spec": {"paused": false},
        });
        let namespace = Some(&*self.namespace);
        let kube = &self.api.kube;
        let cluster = self.resource.object(namespace, name, body);
        kube.create(&self.resource.collection(namespace), &cluster)
            .await
            .unwrap()
            .uid()
            .into()
    }

    pub async fn set_kubeconfig(&self, name: &str, kubeconfig: &str) {
        let secret = json!({
            "metadata": {"labels": {"cluster.x-k8s.io/cluster-name": name}},
            "type": "cluster.x-k8s.io/secret",
            "data": {"value": base64(kubeconfig)},
        });
        let namespace = Some(&*self.namespace);
        let name = format!("{name}-kubeconfig");
        let path = Resource::SECRET.path(namespace, &name);
        let patched = self.api.kube.patch(&path, &secret).await;
        if patched.is_err() {
            self.api
                .ensure(Resource::SECRET, namespace, &name, secret)
                .await;
        }
    }

    pub async fn set_condition(&self, name: &str, kind: &str) {
        let at = "2026-01-01T00:00:00Z";
        let condition = json!({
            "type": kind,
            "status": "True",
            "reason": "Done",
            "message": "",
            "lastTransitionTime": at,
        });
        self.set_status(name, json!({"conditions": [condition]}))
            .await;
    }

    pub async fn set_status(&self, name: &str, status: Value) {
        let path = format!("{}/status", self.resource.path(Some(&self.namespace), name));
        self.api
            .kube
            .patch(&path, &json!({"status": status}))
            .await
            .unwrap();
    }

    pub async fn patch(&self, name: &str, patch: Value) {
        self.api
            .patch(self.resource, Some(&self.namespace), name, patch)
            .await;
    }

    pub async fn label(&self, name: &str, labels: Value) {
        self.patch(name, json!({"metadata": {"labels": labels}}))
            .await;
    }

    /// Leaves the Cluster with a deletionTimestamp, as while its machines are torn down.
    pub async fn start_deleting(&self, name: &str) {
        self.api
            .delete(self.resource, Some(&self.namespace), name)
            .await;
    }

    pub async fn delete_kubeconfig(&self, name: &str) {
        self.api
            .delete(
                Resource::SECRET,
                Some(&self.namespace),
                &format!("{name}-kubeconfig"),
            )
            .await;
    }

    pub async fn delete(&self, name: &str) {
        self.start_deleting(name).await;
        self.delete_kubeconfig(name).await;
        self.patch(name, json!({"metadata": {"finalizers": null}}))
            .await;
    }

    /// As `clusterctl move` does: pause, copy, mark and delete, resume.
    pub async fn move_to(&self, other: &Self, name: &str, workload: &Workload) {
        self.patch(name, json!({"spec": {"paused": true}})).await;
        let labels = self
            .api
            .get(self.resource, Some(&self.namespace), name)
            .await
            .unwrap()
            .labels();
        other.declare(name, json!(labels)).await;
        other.patch(name, json!({"spec": {"paused": true}})).await;
        other.set_kubeconfig(name, &workload.kubeconfig()).await;
        self.patch(
            name,
            json!({
                "metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}},
            }),
        )
        .await;
        self.delete(name).await;
        other.patch(name, json!({"spec": {"paused": false}})).await;
        other.set_condition(name, "ControlPlaneInitialized").await;
    }
}
