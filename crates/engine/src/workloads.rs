//! What the engine does inside the clusters themselves.

use async_trait::async_trait;
use jiff::Timestamp;
use rollcall_clients::kubernetes::{Kube, Object, Resource};
use rollcall_clients::{Context, completes_handshake};
use rollcall_core::names::dns_label;
use rollcall_core::plan::ServiceAccountTerms;
use rollcall_core::{Access, Credential, Endpoint, Liveness, Reason, Result, Secret};
use serde_json::{Value, json};

const SERVICE_ACCOUNT: Resource = Resource::new("v1", "ServiceAccount", "serviceaccounts");
const BINDING: Resource = Resource::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings");
const ACCOUNT_LABEL: &str = "rollcall.dev/account";

/// One target's ServiceAccount in one cluster.
pub struct Account<'a> {
    pub instance: &'a str,
    pub target: &'a str,
    pub terms: &'a ServiceAccountTerms,
}

#[async_trait]
pub trait Workloads: Send + Sync {
    /// [`Self::probe`] with two values. The engine does not call it.
    async fn is_alive(&self, endpoint: &Endpoint) -> bool;

    /// Whether the cluster at `endpoint` answers. With no CA in it, any server at that address passes for the cluster.
    /// `credential` is the stored one, for a gateway that lets no anonymous call through to its clusters.
    async fn probe(&self, endpoint: &Endpoint, _credential: Option<&Credential>) -> Liveness {
        if self.is_alive(endpoint).await { Liveness::Answers } else { Liveness::Silent }
    }

    /// A token, and the end of the life that the cluster granted it.
    async fn issue(&self, access: &Access, account: &Account<'_>, generation: &str) -> Result<(Secret, Timestamp)>;

    /// Ends every generation but `keep`; with none to keep, removes the account too.
    async fn revoke(&self, access: &Access, account: &Account<'_>, keep: Option<&str>) -> Result<()>;
}

pub struct LiveWorkloads(pub Context);

impl Account<'_> {
    fn name(&self) -> String {
        dns_label(&format!("rollcall-{}-{}", self.instance, self.target))
    }

    /// Tokens are bound to this empty Secret, so deleting it revokes them.
    fn anchor(&self, generation: &str) -> String {
        format!("{}-{generation}", self.name())
    }

    async fn ensure(
        &self,
        kube: &Kube,
        resource: Resource,
        namespace: Option<&str>,
        name: &str,
        mut body: Value,
    ) -> Result<Value> {
        if let Some(found) = kube.get(&resource.path(namespace, name)).await? {
            return Ok(found);
        }
        body["metadata"]["labels"][ACCOUNT_LABEL] = self.name().into();
        kube.create(&resource.collection(namespace), &resource.object(namespace, name, body)).await
    }

    async fn bind(&self, kube: &Kube) -> Result<()> {
        let name = self.name();
        let wanted = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": self.terms.cluster_role},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.terms.namespace}],
        });
        let found = self.ensure(kube, BINDING, None, &name, wanted.clone()).await?;
        if found["roleRef"] != wanted["roleRef"] || found["subjects"] != wanted["subjects"] {
            // A binding's role cannot be changed.
            kube.delete(&BINDING.path(None, &name), found.uid(), "").await?;
            self.ensure(kube, BINDING, None, &name, wanted).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Workloads for LiveWorkloads {
    async fn is_alive(&self, endpoint: &Endpoint) -> bool {
        completes_handshake(endpoint).await
    }

    async fn issue(&self, access: &Access, account: &Account<'_>, generation: &str) -> Result<(Secret, Timestamp)> {
        let kube = Kube::workload(access, &self.0).await?;
        let (name, anchor, namespace) =
            (account.name(), account.anchor(generation), Some(account.terms.namespace.as_str()));
        let (_, (), secret) = tokio::try_join!(
            account.ensure(&kube, SERVICE_ACCOUNT, namespace, &name, json!({"automountServiceAccountToken": false})),
            account.bind(&kube),
            account.ensure(&kube, Resource::SECRET, namespace, &anchor, json!({})),
        )?;
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {
                "expirationSeconds": account.terms.lifetime.0.as_secs(),
                "boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": anchor, "uid": secret.uid()},
            },
        });
        let granted = kube.create(&format!("{}/token", SERVICE_ACCOUNT.path(namespace, &name)), &request).await?;
        match (granted.text("/status/token"), granted.text("/status/expirationTimestamp").parse()) {
            (token, Ok(expires)) if !token.is_empty() => Ok((token.into(), expires)),
            _ => Err(Reason::BadReply.because("the token request gave no token and expiry")),
        }
    }

    async fn revoke(&self, access: &Access, account: &Account<'_>, keep: Option<&str>) -> Result<()> {
        let kube = Kube::workload(access, &self.0).await?;
        let (name, namespace) = (account.name(), Some(account.terms.namespace.as_str()));
        let mut anchors = Vec::new();
        let ours = format!("{ACCOUNT_LABEL}={name}");
        kube.list(&Resource::SECRET.collection(namespace), &ours, |secret| anchors.push(secret.name().to_owned()))
            .await?;
        for anchor in anchors.iter().filter(|anchor| keep.is_none_or(|keep| **anchor != account.anchor(keep))) {
            kube.delete(&Resource::SECRET.path(namespace, anchor), "", "").await?;
        }
        if keep.is_none() {
            kube.delete(&SERVICE_ACCOUNT.path(namespace, &name), "", "").await?;
            kube.delete(&BINDING.path(None, &name), "", "").await?;
        }
        Ok(())
    }
}
