//! The platforms whose entries are objects on the real API server.

use std::sync::Arc;

use async_trait::async_trait;
use rollcall_clients::kubernetes::{Object, Resource};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

use super::{Held, Platform};
use crate::Install;
use crate::credentials::Workload;
use crate::proxy::Proxy;
use crate::stack::ApiServer;

pub(super) struct Objects {
    api: ApiServer,
    proxy: Arc<Proxy>,
    way: Workload,
    namespace: Option<String>,
    kind: Kind,
    /// A kind with no namespaces can serve only one test at a time.
    _turn: Option<MutexGuard<'static, ()>>,
}

struct Kind {
    resource: Resource,
    config: fn(&Objects, &Install) -> Value,
    /// `None` for an object that the platform would not take for a cluster.
    read: fn(&Value) -> Option<Held>,
    by_hand: fn(&str, &Workload) -> Value,
}

impl Objects {
    async fn new(kind: Kind, turns: Option<&'static Mutex<()>>) -> Self {
        let api = ApiServer::second();
        let (proxy, way) = api.proxied().await;
        let (namespace, turn) = match turns {
            Some(turns) => (None, Some(turns.lock().await)),
            None => (Some(api.namespace("target").await), None),
        };
        for left_over in api.list(kind.resource, namespace.as_deref()).await {
            api.delete(kind.resource, namespace.as_deref(), left_over.name()).await;
        }
        Self { api, proxy: Arc::new(proxy), way, namespace, kind, _turn: turn }
    }

    fn connected(&self, install: &Install, kind: &str) -> Value {
        json!({"type": kind, "kubeconfig": install.secret(&self.way.kubeconfig()), "namespace": self.namespace})
    }
}

fn held(object: &Value, name: String, server: String, credential: String) -> Held {
    Held { name, server, credential, labels: object.labels(), identity: object.uid().into(), whole: object.clone() }
}

pub(super) async fn argocd() -> Objects {
    const TYPE: &str = "argocd.argoproj.io/secret-type";
    let kind = Kind {
        resource: Resource::SECRET,
        config: |objects, install| objects.connected(install, "argocd"),
        read: |secret| {
            let [name, server, config] =
                ["name", "server", "config"].map(|key| secret.secret_text(key).unwrap_or_default());
            (secret["metadata"]["labels"][TYPE] == "cluster").then(|| held(secret, name, server, config))
        },
        by_hand: |name, it| json!({"metadata": {"labels": {TYPE: "cluster"}}, "stringData": {"name": name, "server": it.server}}),
    };
    Objects::new(kind, None).await
}

/// Karpor's own server is a generic API server too, so a CRD stands for its built-in kind.
pub(super) async fn karpor() -> Objects {
    static TURNS: Mutex<()> = Mutex::const_new(());
    let kind = Kind {
        resource: Resource::new("cluster.karpor.io/v1beta1", "Cluster", "clusters"),
        config: |Objects { way, .. }, install| json!({"type": "karpor", "api": "kubernetes", "url": way.server, "ca": install.secret(&way.ca), "token": install.secret(way.token())}),
        read: |cluster| Some(super::services::karpor_cluster(cluster)),
        by_hand: |_, it| json!({"spec": {"access": {"endpoint": it.server}}}),
    };
    ApiServer::second().serve(kind.resource, "Cluster", None).await;
    Objects::new(kind, Some(&TURNS)).await
}

#[async_trait]
impl Platform for Objects {
    fn config(&self, install: &Install) -> Value {
        (self.kind.config)(self, install)
    }

    fn proxy(&self) -> Option<Arc<Proxy>> {
        Some(self.proxy.clone())
    }

    async fn held(&self) -> Vec<Held> {
        self.api.list(self.kind.resource, self.namespace.as_deref()).await.iter().filter_map(self.kind.read).collect()
    }

    async fn plant(&self, name: &str, workload: &Workload) {
        self.api.ensure(self.kind.resource, self.namespace.as_deref(), name, (self.kind.by_hand)(name, workload)).await;
    }

    async fn label(&self, name: &str) -> bool {
        let object = self.held().await.into_iter().find(|held| held.name == name).unwrap().whole;
        let patch = json!({"metadata": {"labels": {"theirs": "yes"}}});
        self.api.patch(self.kind.resource, self.namespace.as_deref(), object.name(), patch).await;
        true
    }
}
