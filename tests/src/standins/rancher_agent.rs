//! Rancher's agent: its manifest, and what Rancher does once it connects. The paths in comments are
//! in rancher/rancher.

use rollcall_clients::kubernetes::Object;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::StandIn;
use super::rancher::{MANAGEMENT, Objects, Rancher};
use crate::credentials::{Workload, base64};

pub const AGENT: &str = "/apis/apps/v1/namespaces/cattle-system/deployments/cattle-cluster-agent";
const SECRETS: &str = "/api/v1/namespaces/cattle-system/secrets";
const ROOT_CA: &str = "/api/v1/namespaces/cattle-system/configmaps/kube-root-ca.crt";

/// `id` is empty in the manifest of an import (`pkg/systemtemplate/import.go`).
pub(super) fn manifest(url: &str, token: &str, id: &str) -> [Value; 4] {
    let digest = hex::encode(Sha256::digest(format!("{url}.{token}.{id}")));
    let secret = format!("cattle-credentials-{}", &digest[..10]);
    let inside = |name: &str| json!({"name": name, "namespace": "cattle-system"});
    let rbac = "rbac.authorization.k8s.io";
    let labels = json!({"app": "cattle-cluster-agent"});
    let env = json!([
        {"name": "CATTLE_SERVER", "value": url},
        {"name": "CATTLE_CREDENTIAL_NAME", "value": secret},
    ]);
    let pod = json!({
        "metadata": {"labels": labels},
        "spec": {
            "containers": [{"name": "cluster-register", "image": "agent", "env": env}],
            "volumes": [{"name": "cattle-credentials", "secret": {"secretName": secret}}],
        },
    });
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "cattle-system"}}),
        json!({
            "apiVersion": format!("{rbac}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": inside("cattle-admin-binding"),
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cattle-admin"},
        }),
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": inside(&secret),
            "data": {"url": base64(url), "token": base64(token), "namespace": base64(id)},
        }),
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": inside("cattle-cluster-agent"),
            "spec": {"selector": {"matchLabels": labels}, "template": pod},
        }),
    ]
}

impl StandIn<Objects> {
    pub fn put_agent(&self, url: &str, token: &str, id: &str) {
        let [.., secret, deployment] = manifest(url, token, id);
        let root_ca = json!({"data": {"ca.crt": self.proxy.server.ca}});
        self.state().0.extend([
            (format!("{SECRETS}/{}", secret.name()), secret),
            (AGENT.into(), deployment),
            (ROOT_CA.into(), root_ca),
        ]);
    }

    /// The token with which the cluster's agent would connect.
    pub fn agent_token(&self) -> Option<String> {
        let objects = &self.state().0;
        let name = (objects.get(AGENT)?).text("/spec/template/spec/volumes/0/secret/secretName");
        objects[&format!("{SECRETS}/{name}")].secret_text("token")
    }
}

impl Rancher {
    /// As somebody does who imports a cluster in Rancher's UI.
    pub async fn import_by_hand(&self, id: &str, name: &str, workload: &Workload) {
        let spec = json!({"spec": {"displayName": name, "fleetWorkspaceName": "fleet-default"}});
        self.api.ensure(MANAGEMENT, None, id, spec).await;
        self.connect(id, workload).await;
    }

    /// The agent reports the cluster's CA and its address from inside (`authorizeCluster`). Rancher
    /// then deploys it anew, with its id.
    pub async fn connect(&self, id: &str, workload: &Workload) {
        let status = json!({
            "apiEndpoint": "https://127.43.0.1:443",
            "caCert": base64(&workload.ca),
            "conditions": [{"type": "Connected", "status": "True"}],
        });
        self.set_status(MANAGEMENT, None, id, status).await;
        let token = self.token_of(id).await;
        let mut clusters = self.clusters.iter();
        if let Some(cluster) = clusters.find(|it| it.proxy.server.url == workload.server) {
            cluster.put_agent(&self.imports.proxy.server.url, &token, id);
        }
    }

    pub async fn disconnect(&self, id: &str) {
        let status = json!({"conditions": [{"type": "Connected", "status": "False"}]});
        self.set_status(MANAGEMENT, None, id, status).await;
    }
}
