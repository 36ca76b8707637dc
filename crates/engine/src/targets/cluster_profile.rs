//! The multicluster inventory's ClusterProfile. It says where a cluster is, and holds no credential.

use std::sync::Arc;

use async_trait::async_trait;
use rollcall_clients::Context;
use rollcall_clients::kubernetes::{Connection, Kube, Object, Resource};
use rollcall_core::document::Fault;
use rollcall_core::names::{fingerprint, object_name};
use rollcall_core::plan::{Render, TargetPolicy, View};
use rollcall_core::{Content, CredentialKind, Endpoint, Entry, Registration, Result, kubeconfig};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Settings;
use super::objects::{Companions, Layout, Objects, Parsed, Place};
use crate::Target;

const MANAGER: &str = "rollcall";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterProfileConfig {
    #[serde(flatten)]
    connection: Connection,
    /// The inventory. Default: cluster-inventory.
    #[schemars(extend("format" = "rollcall-namespace"))]
    namespace: Option<String>,
    /// The name by which consumers choose their login plugin. Default: rollcall.
    access_provider: Option<String>,
}

impl Settings for ClusterProfileConfig {
    fn validate(&self, _: &TargetPolicy) -> Result<(), Fault> {
        self.connection.validate()
    }

    fn build(&self, context: &Context) -> Arc<dyn Target> {
        let layout = Profile { provider: self.access_provider.clone().unwrap_or_else(|| MANAGER.into()) };
        Arc::new(Objects::new(
            Kube::new(&self.connection, context),
            self.namespace.as_deref().or(Some("cluster-inventory")),
            layout,
        ))
    }
}

struct Profile {
    provider: String,
}

fn block(endpoint: &Endpoint) -> Value {
    kubeconfig::document("", endpoint, None)["clusters"][0]["cluster"].take()
}

fn providers(profile: &Value) -> impl Iterator<Item = &Value> {
    profile["status"]["accessProviders"].as_array().into_iter().flatten()
}

impl Render for Profile {
    fn target_type(&self) -> &str {
        "cluster-profile"
    }

    fn accepts(&self) -> &[CredentialKind] {
        &[]
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        Ok(Content { connection: fingerprint([block(view.endpoint).to_string()]), ..view.content() })
    }
}

impl Layout for Profile {
    fn resource(&self) -> Resource {
        Resource::new("multicluster.x-k8s.io/v1alpha1", "ClusterProfile", "clusterprofiles")
    }

    fn handle(&self, name: &str) -> String {
        object_name(name)
    }

    /// The manager cannot be changed, so an adopted profile keeps its own.
    fn body(&self, registration: &Registration, previous: Option<&Entry>) -> Value {
        let spec = json!({"displayName": registration.name(), "clusterManager": {"name": MANAGER}});
        if previous.is_some() {
            json!({})
        } else {
            json!({"metadata": {"labels": {"x-k8s.io/cluster-manager": MANAGER}}, "spec": spec})
        }
    }

    fn parse(&self, profile: &Value) -> Parsed {
        let ours = providers(profile).find(|it| it["name"] == self.provider);
        let content = Content {
            server: ours.or(providers(profile).next()).map_or("", |it| it.text("/cluster/server")).into(),
            connection: ours.map(|it| fingerprint([it["cluster"].to_string()])).unwrap_or_default(),
            ..Content::default()
        };
        Parsed { name: None, content, complete: true }
    }
}

#[async_trait]
impl Companions for Profile {
    async fn after_write(&self, place: &Place, profile: &Value, registration: &Registration) -> Result<()> {
        let ours = json!({"name": self.provider, "cluster": block(&registration.endpoint)});
        if providers(profile).any(|it| *it == ours) {
            return Ok(());
        }
        let all: Vec<&Value> = providers(profile).filter(|it| it["name"] != self.provider).chain([&ours]).collect();
        let patch = json!({"metadata": {"resourceVersion": profile.version()}, "status": {"accessProviders": all}});
        place
            .kube
            .patch(&format!("{}/status", self.resource().path(place.namespace.as_deref(), profile.name())), &patch)
            .await
            .map(drop)
    }
}
