//! Argo CD's cluster API.

use std::collections::BTreeMap;

use axum::response::Response;
use rollcall_clients::kubernetes::Object;
use serde_json::{Value, json};

use super::{Service, reply, route};
use crate::proxy::Call;

const UPDATABLE: [&str; 8] = [
    "name",
    "namespaces",
    "config",
    "shard",
    "clusterResources",
    "labels",
    "annotations",
    "project",
];

#[derive(Default)]
pub struct ArgoCd {
    /// By server, exactly as it was sent.
    pub clusters: BTreeMap<String, Value>,
    /// The status and the message with which the clusters refuse the `/version` call that comes
    /// before each save.
    pub clusters_answer: Option<(u16, String)>,
}

fn failure(status: u16, code: u8, message: &str) -> Response {
    reply(
        status,
        json!({"error": message, "code": code, "message": message}),
    )
}

/// A cluster as the API shows it: without credentials, and without empty fields.
fn sanitized(cluster: &Value) -> Value {
    let mut shown = cluster.clone();
    let config = &cluster["config"];
    shown["config"] =
        json!({"tlsClientConfig": {"insecure": config["tlsClientConfig"]["insecure"] == true}});
    for key in ["awsAuthConfig", "proxyUrl", "disableCompression"] {
        if !config[key].is_null() {
            shown["config"][key] = config[key].clone();
        }
    }
    if let Some(name) = config["tlsClientConfig"].get("serverName") {
        shown["config"]["tlsClientConfig"]["serverName"] = name.clone();
    }
    shown.as_object_mut().unwrap().retain(|_, value| {
        ![json!(null), json!(""), json!(false), json!([]), json!({})].contains(value)
    });
    shown["info"] = json!({"connectionState": {"status": "Unknown"}, "applicationsCount": 0});
    shown
}

impl ArgoCd {
    /// The cluster's status becomes Argo CD's own (argoproj/argo-cd, `kubeErrToGRPC` in
    /// `util/grpc/errors.go`).
    fn clusters_refusal(&self, step: &str) -> Option<Response> {
        let (status, answer) = self.clusters_answer.as_ref()?;
        let (status, code) = match status {
            400 => (400, 9),
            401 => (401, 16),
            403 => (403, 7),
            404 => (404, 5),
            429 => (429, 8),
            503 => (503, 14),
            _ => (500, 2),
        };
        let message = format!("{step}: failed to get server version: {answer}");
        Some(failure(status, code, &message))
    }

    /// Calls the cluster before it looks for an existing entry.
    fn create(&mut self, cluster: Value, is_upsert: bool) -> Response {
        if let Some(refusal) = self.clusters_refusal("error getting server version") {
            return refusal;
        }
        match self.clusters.get(cluster.text("/server")) {
            Some(existing) if *existing != cluster && !is_upsert => failure(
                400,
                3,
                "existing cluster spec is different; use upsert flag to force update",
            ),
            _ => self.save(cluster),
        }
    }

    fn update(&mut self, cluster: Value) -> Response {
        self.clusters_refusal("failed to get server version")
            .unwrap_or_else(|| self.save(cluster))
    }

    fn save(&mut self, cluster: Value) -> Response {
        self.clusters
            .insert(cluster.text("/server").into(), cluster.clone());
        reply(200, sanitized(&cluster))
    }
}

impl Service for ArgoCd {
    fn answer(&mut self, call: &Call, is_known: bool) -> Response {
        route!(call => route);
        let body = call.json();
        match route {
            ("POST" | "PUT" | "DELETE", _) if call.header("content-type") != "application/json" => {
                failure(415, 0, "Invalid content type")
            }
            _ if !is_known => failure(401, 16, "invalid session"),
            ("GET", ["api", "v1", "clusters"]) => {
                let own = json!({
                    "server": "https://kubernetes.default.svc",
                    "name": "in-cluster",
                    "config": {},
                });
                let all = self.clusters.values().chain([&own]);
                let mut items: Vec<&Value> = all.collect();
                // Each filter gives only its first match.
                for field in ["name", "server"] {
                    if let Some(wanted) = call.query(field).pop().filter(|text| !text.is_empty()) {
                        let first = items.iter().find(|cluster| cluster[field] == *wanted);
                        items = Vec::from_iter(first.copied());
                    }
                }
                let items: Vec<Value> = items.into_iter().map(sanitized).collect();
                reply(
                    200,
                    json!({"metadata": {}, "items": (!items.is_empty()).then_some(items)}),
                )
            }
            ("POST", ["api", "v1", "clusters"]) => {
                self.create(body, call.query("upsert") == ["true"])
            }
            (method, ["api", "v1", "clusters", id]) => {
                match (method, self.clusters.get(&id.replace('+', " ")).cloned()) {
                    (_, None) => failure(403, 7, "permission denied"),
                    ("DELETE", _) => {
                        let removed = self.clusters.remove(*id);
                        reply(
                            200,
                            if removed.is_some() {
                                json!({})
                            } else {
                                Value::Null
                            },
                        )
                    }
                    ("PUT", _) if call.query("updatedFields").is_empty() => self.update(body),
                    ("PUT", Some(mut cluster)) => {
                        for field in call
                            .query("updatedFields")
                            .iter()
                            .filter(|field| UPDATABLE.contains(&field.as_str()))
                        {
                            cluster[field] = body[field].clone();
                        }
                        self.update(cluster)
                    }
                    (_, Some(cluster)) => reply(200, sanitized(&cluster)),
                }
            }
            _ => failure(404, 5, "Not Found"),
        }
    }
}
