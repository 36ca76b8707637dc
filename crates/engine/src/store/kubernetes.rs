//! One Secret for each name.

use async_trait::async_trait;
use rollcall_clients::Context;
use rollcall_clients::kubernetes::{Connection, Kube, Object, Resource};
use rollcall_core::names::{dns_label, fingerprint};
use rollcall_core::{Finding, Result, Secret};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Store, Stored};

/// As a label it selects the store's Secrets, and as an annotation it holds the name.
const RECORD: &str = "rollcall.dev/record";
const KEY: &str = "value";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct KubernetesStoreConfig {
    #[serde(flatten)]
    pub connection: Connection,
    /// Default: rollcall.
    #[serde(default = "default_namespace")]
    #[schemars(extend("format" = "rollcall-namespace"))]
    pub namespace: String,
}

fn default_namespace() -> String {
    "rollcall".into()
}

pub struct KubernetesStore {
    kube: Kube,
    namespace: String,
}

impl KubernetesStore {
    pub fn new(config: &KubernetesStoreConfig, context: &Context) -> Self {
        Self { kube: Kube::new(&config.connection, context), namespace: config.namespace.clone() }
    }

    fn path(&self, name: &str) -> String {
        Resource::SECRET.path(Some(&self.namespace), &object_name(name))
    }

    fn location(&self, name: &str) -> String {
        format!("{}/{}", self.namespace, object_name(name))
    }
}

/// Readable at the start, and unique by its end.
fn object_name(name: &str) -> String {
    format!("{}{}", dns_label(name), &fingerprint([name])[8..])
}

#[async_trait]
impl Store for KubernetesStore {
    async fn get(&self, name: &str) -> Result<Option<Stored>> {
        let secret = self.kube.get(&self.path(name)).await?;
        Ok(secret
            .map(|it| Stored { text: it.secret_text(KEY).unwrap_or_default().into(), location: self.location(name) }))
    }

    async fn put(&self, name: &str, text: &Secret, exists: bool) -> Result<String> {
        let metadata = json!({"labels": {RECORD: "true"}, "annotations": {RECORD: name}});
        let (body, namespace) =
            (json!({"metadata": metadata, "stringData": {KEY: text.expose()}}), Some(&*self.namespace));
        if exists {
            self.kube.patch(&self.path(name), &body).await?;
        } else {
            let secret = Resource::SECRET.object(namespace, &object_name(name), body);
            self.kube.create(&Resource::SECRET.collection(namespace), &secret).await?;
        }
        Ok(self.location(name))
    }

    async fn delete(&self, name: &str, _: &Secret) -> Result<()> {
        self.kube.delete(&self.path(name), "", "").await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let add = |secret: serde_json::Value| {
            names.extend(secret.annotations().remove(RECORD).filter(|it| it.starts_with(prefix)))
        };
        self.kube.list(&Resource::SECRET.collection(Some(&self.namespace)), RECORD, add).await?;
        Ok(names)
    }

    async fn diagnose(&self) -> Vec<Finding> {
        vec![
            self.kube
                .permits(Resource::SECRET, Some(&self.namespace), &["get", "list", "create", "patch", "delete"])
                .await,
        ]
    }
}
