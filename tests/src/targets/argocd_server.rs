//! The real Argo CD behind its REST API. What it holds is read from its Secrets.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::routing::get;
use axum::{Json, Router};
use rollcall_clients::kubernetes::{Object, Resource};
use serde_json::{Value, json};

use super::{Held, Platform};
use crate::argocd::ArgoCd;
use crate::credentials::{Authority, Workload};
use crate::proxy::Proxy;
use crate::stack::ApiServer;
use crate::{Install, Server};

/// As many as any one test asks for.
const CLUSTERS: usize = 4;

pub(super) struct ArgoCdServer {
    argocd: ArgoCd,
    /// Argo CD saves only a cluster that tells its version. These tell it to anybody.
    _clusters: Vec<Server>,
    unused: Mutex<Vec<Workload>>,
}

impl ArgoCdServer {
    pub(super) async fn start() -> Self {
        // They share it, so that one can stand for another's new address.
        let authority = Authority::default();
        let version = get(async || Json(json!({"gitVersion": "v1.34.3"})));
        let router = Router::new().route("/version", version);
        let mut clusters = Vec::new();
        for _ in 0..CLUSTERS {
            clusters.push(Server::tls_under(router.clone(), &authority).await);
        }
        let workload = |cluster: &Server| Workload {
            server: cluster.url.clone(),
            ca: cluster.ca.clone(),
            ..Workload::default()
        };
        Self {
            argocd: ArgoCd::start(ApiServer::first()).await,
            unused: Mutex::new(clusters.iter().map(workload).collect()),
            _clusters: clusters,
        }
    }
}

#[async_trait]
impl Platform for ArgoCdServer {
    fn config(&self, install: &Install) -> Value {
        self.argocd.target(install, "argocd-api")
    }

    fn proxy(&self) -> Option<Arc<Proxy>> {
        Some(self.argocd.proxy.clone())
    }

    async fn held(&self) -> Vec<Held> {
        let held = |secret: Value| Held {
            name: secret.secret_text("name").unwrap(),
            server: secret.secret_text("server").unwrap(),
            credential: secret.secret_text("config").unwrap(),
            labels: secret.labels(),
            identity: secret.uid().into(),
            whole: secret,
        };
        let secrets = self.argocd.cluster_secrets().await;
        secrets.into_iter().map(held).collect()
    }

    async fn plant(&self, name: &str, workload: &Workload) {
        self.argocd.declare(name, workload, json!({})).await;
    }

    async fn restore(&self, _: &[Value]) {
        panic!("the frozen entries name clusters that Argo CD cannot call");
    }

    async fn label(&self, name: &str) -> bool {
        let held = self.held().await;
        let secret = &held.iter().find(|held| held.name == name).unwrap().whole;
        let patch = json!({"metadata": {"labels": {"theirs": "yes"}}});
        let argocd = &self.argocd;
        argocd.patch(Resource::SECRET, secret.name(), patch).await;
        argocd.await_listed("/labels/theirs", "yes").await;
        true
    }

    fn workload(&self) -> Workload {
        self.unused.lock().unwrap().pop().unwrap()
    }
}
