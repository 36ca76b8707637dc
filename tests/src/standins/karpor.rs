//! Karpor's REST API, as of v0.6.4.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::response::{IntoResponse, Response};
use md5::{Digest, Md5};
use rollcall_clients::kubernetes::Object;
use serde_json::{Value, json};

use super::{Contract, Service, reply, route};
use crate::credentials::base64;
use crate::proxy::Call;
use crate::{unique, upstream};

#[derive(Default)]
pub struct Karpor {
    pub clusters: BTreeMap<String, Value>,
    pub read_only: bool,
    /// RBAC is on, and the token has only `karpor-admin`, which is for the REST API.
    pub is_rest_only: bool,
    /// How often a cluster's documents were dropped and indexed again.
    pub reindexed: usize,
    version: u64,
}

/// A cluster as a read shows it. Of each credential, only the ends of its MD5 digest are left.
fn masked(cluster: &Value) -> Value {
    let mask = |text: &str| {
        let digest = hex::encode(Md5::digest(text));
        format!("{}************************{}", &digest[..4], &digest[28..])
    };
    let mut cluster = cluster.clone();
    for at in [
        "caBundle",
        "credential/x509/certificate",
        "credential/x509/privateKey",
        "credential/serviceAccountToken",
    ] {
        if let Some(Value::String(text)) = cluster.pointer_mut(&format!("/spec/access/{at}")) {
            *text = if at.ends_with("Token") {
                mask(text)
            } else {
                base64(mask(text))
            };
        }
    }
    cluster
}

/// The `spec.access` that Karpor makes of a kubeconfig.
fn access(kubeconfig: &str) -> Result<Value, String> {
    let config = rollcall_core::document::first(kubeconfig.as_bytes())
        .map_err(|_| "failed to parse kubeconfig")?;
    let cluster = &config["clusters"][0]["cluster"];
    let user = &config["users"][0]["user"];
    let credential = if user["client-key-data"].is_string() {
        json!({
            "type": "X509Certificate",
            "x509": {
                "certificate": user["client-certificate-data"],
                "privateKey": user["client-key-data"],
            },
        })
    } else if user["token"].is_string() {
        json!({"type": "ServiceAccountToken", "serviceAccountToken": user["token"]})
    } else if user["exec"].is_object() {
        json!({"type": "OIDC", "execConfig": user["exec"]})
    } else {
        return Err("failed to parse credential from kubeconfig".into());
    };
    Ok(json!({
        "endpoint": cluster["server"],
        "caBundle": cluster["certificate-authority-data"],
        "credential": credential,
    }))
}

impl Karpor {
    pub fn create(&mut self, name: &str, body: &Value) -> Result<Value, String> {
        if self.clusters.contains_key(name) {
            return Err(format!(
                "cluster {name} already exists. Try updating it instead"
            ));
        }
        let spec = json!({"access": access(body.text("/kubeConfig"))?});
        Ok(self.store(
            name,
            with_texts(
                json!({"metadata": {"name": name, "uid": unique("uid")}, "spec": spec}),
                body,
            ),
        ))
    }

    fn update(&mut self, name: &str, mut cluster: Value, body: &Value) -> Result<Value, String> {
        if body.text("/kubeConfig").is_empty() {
            return Ok(self.store(name, with_texts(cluster, body)));
        }
        let access = access(body.text("/kubeConfig"))?;
        self.reindexed += usize::from(access != cluster["spec"]["access"]);
        // The texts in the request are ignored, and labels and annotations are lost.
        cluster["metadata"] = json!({"name": name, "uid": cluster.uid()});
        cluster["spec"]["access"] = access;
        Ok(self.store(name, cluster))
    }

    /// The Kubernetes-style API, which read-only mode does not cover.
    fn patch(&mut self, name: &str, call: &Call) -> Response {
        let refusal = |code| reply(code, json!({"kind": "Status", "code": code}));
        if self.is_rest_only {
            return refusal(403);
        }
        if call.header("content-type") != "application/merge-patch+json" {
            return refusal(415);
        }
        let Some(before) = self.clusters.get(name).cloned() else {
            return refusal(404);
        };
        let mut cluster = before.clone();
        json_patch::merge(&mut cluster, &call.json());
        if cluster.uid() != before.uid() {
            return refusal(409);
        }
        self.reindexed += usize::from(cluster["spec"]["access"] != before["spec"]["access"]);
        reply(200, self.store(name, cluster))
    }

    fn store(&mut self, name: &str, mut cluster: Value) -> Value {
        self.version += 1;
        cluster["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.clusters.insert(name.into(), cluster.clone());
        cluster
    }

    fn cluster(&mut self, method: &str, name: &str, body: &Value) -> Result<Value, String> {
        match (method, self.clusters.get(name).cloned()) {
            ("POST", _) => self.create(name, body),
            (_, None) => Err(format!("clusters.cluster.karpor.io \"{name}\" not found")),
            ("PUT", Some(cluster)) => self.update(name, cluster, body),
            ("DELETE", _) => {
                self.clusters.remove(name);
                Ok("Cluster deleted".into())
            }
            (_, Some(mut cluster)) => {
                cluster["metadata"]["managedFields"] = "[redacted]".into();
                Ok(masked(&cluster))
            }
        }
    }
}

/// Takes the display name and the description from a request's body.
fn with_texts(mut cluster: Value, body: &Value) -> Value {
    let display = Some(body.text("/displayName"))
        .filter(|text| !text.is_empty())
        .unwrap_or(cluster.name())
        .to_owned();
    cluster["spec"]["displayName"] = display.into();
    cluster["spec"]["description"] = body.text("/description").into();
    cluster
}

impl Service for Karpor {
    fn answer(&mut self, call: &Call, is_known: bool) -> Response {
        route!(call => route);
        let result = match route {
            ("POST" | "PUT" | "DELETE", _) if self.read_only => {
                return (
                    http::StatusCode::METHOD_NOT_ALLOWED,
                    "The server is currently in read-only mode.",
                )
                    .into_response();
            }
            // Anonymous callers may read.
            (method, _)
                if !is_known && (method != "GET" || !call.header("authorization").is_empty()) =>
            {
                return reply(
                    401,
                    json!({"kind": "Status", "status": "Failure", "code": 401}),
                );
            }
            ("POST" | "PUT", _) if call.header("content-type") != "application/json" => {
                return reply(
                    500,
                    json!({"success": false, "message": "unsupported media type"}),
                );
            }
            ("PATCH", ["apis", "cluster.karpor.io", "v1beta1", "clusters", name]) => {
                return self.patch(name, call);
            }
            ("GET", ["rest-api", "v1", "clusters"]) => {
                Ok(json!({"items": self.clusters.values().map(masked).collect::<Vec<_>>()}))
            }
            (method, ["rest-api", "v1", "cluster", name]) => {
                self.cluster(method, name, &call.json())
            }
            _ => return reply(404, Value::Null),
        };
        // Failures too are HTTP 200, and the replies to writes are not masked. See `HandleResult`
        // in KusionStack/karpor, pkg/core/handler/util.go.
        reply(
            200,
            match result {
                Ok(data) => json!({"success": true, "message": "OK", "data": data}),
                Err(message) => json!({"success": false, "message": message}),
            },
        )
    }

    fn contract() -> Option<&'static Contract> {
        static CONTRACT: LazyLock<Option<Contract>> =
            LazyLock::new(|| Some(Contract::read(&upstream("openapi/karpor.swagger.json")?)));
        CONTRACT.as_ref()
    }
}
