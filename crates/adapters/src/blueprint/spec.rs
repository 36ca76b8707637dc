//! The parts of a Blueprint's spec that platforms render. Their doc comments go into the CRD.

use std::collections::BTreeMap;

use rollcall_core::{Reason, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
const SUBJECT: &str = r#"^[^"\r\n]+$"#;

// A user or a group, with its role in a project or in a whole cluster.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.user) != has(self.group)", "message": "give either user or group"}
]))]
pub struct Member {
    #[schemars(regex(pattern = SUBJECT))]
    pub(crate) user: Option<String>,
    #[schemars(regex(pattern = SUBJECT))]
    pub(crate) group: Option<String>,
    /// `owner`, `member`, `read-only`, or a Rancher role template.
    #[schemars(regex(pattern = DNS_LABEL))]
    pub(crate) role: String,
}

/// Who a [`Member`] is.
pub(crate) struct Subject<'a> {
    /// `user` or `group`.
    pub kind: &'static str,
    pub name: &'a str,
}

impl Member {
    pub(crate) fn subject(&self) -> Result<Subject<'_>> {
        match (&self.user, &self.group) {
            (Some(name), _) => Ok(Subject { kind: "user", name }),
            (None, Some(name)) => Ok(Subject {
                kind: "group",
                name,
            }),
            (None, None) => Err(Reason::RequestRefused.because("a member needs a user or a group")),
        }
    }
}

// Namespaces that belong together, and who may use them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    #[schemars(regex(pattern = DNS_LABEL))]
    pub(crate) name: String,
    #[schemars(inner(regex(pattern = DNS_LABEL)))]
    pub(crate) namespaces: Option<Vec<String>>,
    pub(crate) quota: Option<Quota>,
    #[schemars(regex(pattern = "^(privileged|baseline|restricted)$"))]
    pub(crate) pod_security: Option<String>,
    #[schemars(length(max = 200))]
    pub(crate) members: Option<Vec<Member>>,
    /// What Argo CD may deploy from.
    pub(crate) repositories: Option<Vec<String>>,
}

/// By Rancher's keys, such as `limitsCpu`. Both parts have the same ones.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    pub(crate) total: BTreeMap<String, String>,
    pub(crate) per_namespace: BTreeMap<String, String>,
}

// A Helm chart or a Git path to install in each cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.helm) != has(self.git)", "message": "give either helm or git"}
]))]
pub struct Addon {
    #[schemars(regex(pattern = DNS_LABEL), length(max = 53))]
    pub(crate) name: String,
    /// Default: its name; but for a Git path in Flux or Fleet, what the manifests say.
    #[schemars(regex(pattern = DNS_LABEL))]
    pub(crate) namespace: Option<String>,
    pub(crate) helm: Option<Helm>,
    pub(crate) git: Option<Git>,
    /// Text may hold `$(cluster.name)` and `$(cluster.labels.KEY)`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub(crate) values: Option<Value>,
    /// Other add-ons, which must be healthy in a cluster before this one is installed or changed there.
    #[serde(rename = "dependsOn")]
    #[schemars(length(max = 100))]
    pub depends_on: Option<Vec<String>>,
    /// For the platform's objects that install it.
    pub metadata: Option<super::Metadata>,
}

impl Addon {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// It has the same objects, and can be rendered for any cluster.
    pub fn without_variables(&self) -> Self {
        Self {
            values: None,
            git: self.git.clone().map(|git| Git {
                path: String::new(),
                ..git
            }),
            ..self.clone()
        }
    }
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

// A chart in a Helm repository or an OCI registry.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Helm {
    pub(crate) repository: String,
    pub(crate) chart: String,
    pub(crate) version: String,
}

impl Helm {
    const OCI_SCHEME: &str = "oci://";

    /// The repository without its scheme, if it is an OCI registry.
    pub(crate) fn oci_registry(&self) -> Option<&str> {
        self.repository.strip_prefix(Self::OCI_SCHEME)
    }

    pub(crate) fn is_oci(&self) -> bool {
        self.oci_registry().is_some()
    }
}

// A folder of manifests in a Git repository.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Git {
    pub(crate) repository: String,
    pub(crate) branch: String,
    /// It may hold `$(cluster.name)` and `$(cluster.labels.KEY)`.
    pub(crate) path: String,
}
