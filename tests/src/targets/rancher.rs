//! Rancher's management clusters, as a platform.

use std::sync::Arc;

use async_trait::async_trait;
use rollcall_clients::kubernetes::Object;
use serde_json::{Value, json};

use super::{Held, Platform};
use crate::Install;
use crate::credentials::Workload;
use crate::proxy::Proxy;
use crate::standins::rancher::{MANAGEMENT, Rancher};

#[async_trait]
impl Platform for Rancher {
    fn config(&self, install: &Install) -> Value {
        json!({"type": "rancher", "kubeconfig": install.secret(&self.way.kubeconfig())})
    }

    fn proxy(&self) -> Option<Arc<Proxy>> {
        Some(self.proxy.clone())
    }

    async fn held(&self) -> Vec<Held> {
        let held = |cluster: Value| Held {
            name: cluster.text("/spec/displayName").into(),
            server: cluster
                .annotations()
                .remove("rollcall.dev/server")
                .unwrap_or_default(),
            credential: cluster["spec"].to_string(),
            labels: cluster.labels(),
            identity: cluster.uid().into(),
            whole: cluster,
        };
        self.api
            .list(MANAGEMENT, None)
            .await
            .into_iter()
            .map(held)
            .collect()
    }

    async fn plant(&self, name: &str, workload: &Workload) {
        let id = crate::unique("c-m");
        self.import_by_hand(&id, name, workload).await;
    }

    fn reason_for_planted(&self) -> &'static str {
        "already-there"
    }

    async fn restore(&self, clusters: &[Value]) {
        for cluster in clusters {
            self.api
                .ensure(MANAGEMENT, None, cluster.name(), cluster.clone())
                .await;
        }
    }

    async fn label(&self, name: &str) -> bool {
        let cluster = self
            .held()
            .await
            .into_iter()
            .find(|held| held.name == name)
            .unwrap()
            .whole;
        self.api
            .patch(
                MANAGEMENT,
                None,
                cluster.name(),
                json!({"metadata": {"labels": {"theirs": "yes"}}}),
            )
            .await;
        true
    }

    fn workload(&self) -> Workload {
        self.next_workload()
    }

    fn holds_credentials(&self) -> bool {
        false
    }
}
