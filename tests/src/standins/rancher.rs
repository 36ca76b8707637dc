//! Rancher's controllers and its import endpoint, beside the real API server, which holds its
//! objects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::response::{IntoResponse, Response};
use rollcall_clients::kubernetes::{Object, Resource};
use serde_json::{Value, json};
use tokio::sync::MutexGuard;
use tokio::task::JoinHandle;

use super::rancher_agent::manifest;
use super::{Service, StandIn, reply, route};
use crate::credentials::{Workload, planted};
use crate::proxy::{Call, Proxy};
use crate::stack::ApiServer;
use crate::upstream;

pub const MANAGEMENT: Resource = Resource::new("management.cattle.io/v3", "Cluster", "clusters");
pub const PROVISIONING: Resource =
    Resource::new("provisioning.cattle.io/v1", "Cluster", "clusters");
pub const SETTING: Resource = Resource::new("management.cattle.io/v3", "Setting", "settings");
pub const WORKSPACE: Resource = Resource::new(
    "management.cattle.io/v3",
    "FleetWorkspace",
    "fleetworkspaces",
);
const TOKEN: Resource = Resource::new(
    "management.cattle.io/v3",
    "ClusterRegistrationToken",
    "clusterregistrationtokens",
);

/// Serves each cluster's manifest. Its cache of tokens lags by one request.
#[derive(Default)]
pub struct Imports {
    url: String,
    asked: BTreeMap<String, usize>,
}

impl Service for Imports {
    fn answer(&mut self, call: &Call, _: bool) -> Response {
        route!(call => route);
        let (_, ["v3", "import", file]) = route else {
            return reply(404, Value::Null);
        };
        let Some(asked) = self.asked.get_mut(*file) else {
            return reply(400, Value::Null);
        };
        *asked += 1;
        if *asked == 1 {
            return reply(400, Value::Null);
        }
        let (token, _id) = file.split_once('_').unwrap();
        manifest(&self.url, token, "")
            .iter()
            .map(|object| format!("---\n{}", rollcall_core::document::to_yaml(object)))
            .collect::<String>()
            .into_response()
    }
}

/// A workload cluster that only keeps objects, for tests that need more clusters than there are API
/// servers.
#[derive(Default)]
pub struct Objects(pub BTreeMap<String, Value>);

impl Service for Objects {
    fn answer(&mut self, call: &Call, _: bool) -> Response {
        let path = call.path.split('?').next().unwrap();
        if let Some(kinds) = discovery(path) {
            return reply(200, kinds);
        }
        let name = call.segments().pop();
        match (call.method.as_str(), self.0.get(path)) {
            ("POST", _) => reply(
                201,
                self.0
                    .entry(format!("{path}/{}", call.json().name()))
                    .or_insert(call.json())
                    .clone(),
            ),
            ("DELETE", Some(_)) => reply(200, self.0.remove(path).unwrap()),
            (_, Some(object)) => reply(200, object.clone()),
            _ if call.path.contains("limit=") => {
                let under_path = self.0.iter().filter(|(key, _)| key.starts_with(path));
                let items: Vec<&Value> = under_path.map(|(_, object)| object).collect();
                reply(200, json!({"items": items}))
            }
            _ => reply(404, json!({"kind": "Status", "details": {"name": name}})),
        }
    }
}

/// The API server's discovery document at this path, with the kinds that the agent's manifest has.
fn discovery(path: &str) -> Option<Value> {
    let kind = |kind: &str, plural: &str, namespaced: bool| json!({"kind": kind, "name": plural, "namespaced": namespaced, "verbs": ["get", "create"]});
    let group_version = path.strip_prefix("/apis/").or(path.strip_prefix("/api/"))?;
    let resources = match group_version {
        "v1" => vec![
            kind("Namespace", "namespaces", false),
            kind("Secret", "secrets", true),
        ],
        "apps/v1" => vec![kind("Deployment", "deployments", true)],
        "rbac.authorization.k8s.io/v1" => {
            vec![kind("ClusterRoleBinding", "clusterrolebindings", false)]
        }
        _ => return None,
    };
    Some(json!({"groupVersion": group_version, "resources": resources}))
}

pub struct Rancher {
    pub api: ApiServer,
    pub proxy: Arc<Proxy>,
    pub way: Workload,
    pub imports: Arc<StandIn<Imports>>,
    pub clusters: Vec<StandIn<Objects>>,
    handed_out: AtomicUsize,
    controllers: JoinHandle<()>,
    /// Rancher's kinds have no namespaces, so only one test at a time can use them.
    _guard: MutexGuard<'static, ()>,
}

impl Rancher {
    /// With `token_in_secret` it is 2.15, and otherwise an older release.
    pub async fn start(token_in_secret: bool) -> Self {
        static EXCLUSIVE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let guard = EXCLUSIVE.lock().await;
        let api = ApiServer::second();
        let imports = Arc::new(StandIn::<Imports>::start().await);
        api.serve(
            PROVISIONING,
            "Namespaced",
            Some("crds/provisioning.cattle.io_clusters.yaml"),
        )
        .await;
        for (resource, scope) in [
            (MANAGEMENT, "Cluster"),
            (SETTING, "Cluster"),
            (WORKSPACE, "Cluster"),
            (TOKEN, "Namespaced"),
        ] {
            let file = format!("crds/management.cattle.io_{}.yaml", resource.plural);
            api.serve(resource, scope, Some(&file)).await;
        }
        for resource in [PROVISIONING, MANAGEMENT, SETTING, TOKEN] {
            for old in api.list(resource, None).await {
                let namespace = Some(old.namespace()).filter(|namespace| !namespace.is_empty());
                let unheld = json!({"metadata": {"finalizers": null}});
                api.patch(resource, namespace, old.name(), unheld).await;
                api.delete(resource, namespace, old.name()).await;
            }
        }
        let server = &imports.proxy.server;
        imports.state().url = server.url.clone();
        for (name, value) in [
            ("server-url", &*server.url),
            ("cacerts", &server.ca),
            ("agent-tls-mode", ""),
        ] {
            api.ensure(
                SETTING,
                None,
                name,
                json!({"value": value, "default": "strict"}),
            )
            .await;
        }
        let (proxy, way) = api.proxied().await;
        let mut clusters = Vec::new();
        for _ in 0..4 {
            clusters.push(StandIn::start().await);
        }
        let controllers = tokio::spawn(make_tokens(api.clone(), imports.clone(), token_in_secret));
        Self {
            api,
            proxy: Arc::new(proxy),
            way,
            imports,
            clusters,
            handed_out: 0.into(),
            controllers,
            _guard: guard,
        }
    }

    /// The next of `clusters`.
    pub(crate) fn next_workload(&self) -> Workload {
        let server = &self.clusters[self.handed_out.fetch_add(1, Ordering::Relaxed)]
            .proxy
            .server;
        Workload {
            server: server.url.clone(),
            ca: server.ca.clone(),
            ..Workload::default()
        }
    }

    pub async fn set_setting(&self, name: &str, value: &str) {
        let patch = json!({"value": value});
        self.api.patch(SETTING, None, name, patch).await;
    }

    /// The registration token of the cluster `id`, once it has been made.
    pub async fn token_of(&self, id: &str) -> String {
        // `eventually` is not `Send`, which `Platform::plant` needs.
        for _ in 0..3000 {
            let token = self.api.get(TOKEN, Some(id), "default-token").await;
            if token.is_some_and(|token| token["status"]["manifestUrl"].is_string()) {
                let name = "crt-token-default-token";
                let secret = self.api.get(Resource::SECRET, Some(id), name).await;
                return secret.unwrap().secret_text("token").unwrap();
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        panic!("`{id}` got no registration token");
    }

    pub async fn set_status(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        name: &str,
        status: Value,
    ) {
        self.api
            .kube
            .patch(
                &format!("{}/status", resource.path(namespace, name)),
                &json!({"status": status}),
            )
            .await
            .unwrap();
    }
}

impl Drop for Rancher {
    fn drop(&mut self) {
        self.controllers.abort();
    }
}

/// Plays the controller that gives each new cluster a registration token and a manifest.
async fn make_tokens(api: ApiServer, imports: Arc<StandIn<Imports>>, token_in_secret: bool) {
    let mut done = std::collections::BTreeSet::new();
    loop {
        tokio::time::sleep(std::time::Duration::from_millis(40)).await;
        for cluster in api.list(MANAGEMENT, None).await {
            let id = cluster.name();
            let token = planted();
            if !done.insert(cluster.uid().to_owned()) {
                continue;
            }
            // An earlier Cluster with this id has taken its token along.
            let of_this_id = format!("_{id}.yaml");
            (imports.state().asked).retain(|file, _| !file.ends_with(&of_this_id));
            imports
                .state()
                .asked
                .insert(format!("{token}_{id}.yaml"), 0);
            api.ensure(Resource::NAMESPACE, None, id, json!({})).await;
            api.delete(Resource::SECRET, Some(id), "crt-token-default-token")
                .await;
            api.ensure(
                Resource::SECRET,
                Some(id),
                "crt-token-default-token",
                json!({"stringData": {"token": token}}),
            )
            .await;
            api.ensure(
                TOKEN,
                Some(id),
                "default-token",
                json!({"spec": {"clusterName": id}}),
            )
            .await;
            let url = format!(
                "{}/v3/import/{}_{id}.yaml",
                imports.proxy.server.url,
                if token_in_secret { "{token}" } else { &token }
            );
            let status = json!({
                "status": {
                    "manifestUrl": url,
                    "tokenSecretName": token_in_secret.then_some("crt-token-default-token"),
                },
            });
            // Rancher's own CRD has no status subresource.
            let subresource = if upstream("crds").is_some() {
                ""
            } else {
                "/status"
            };
            let path = format!("{}{subresource}", TOKEN.path(Some(id), "default-token"));
            api.kube.patch(&path, &status).await.unwrap();
        }
    }
}
