//! What we read of Rancher's management Cluster. Its CRD has no schema (rancher/rancher,
//! `pkg/crds/dashboard/crds.go`), so somebody else's may hold anything in any field.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rollcall_core::Certificates;
use serde::Deserialize;

use crate::common::lenient;

pub(super) type Cluster = kube::core::Object<Option<ClusterSpec>, ClusterStatus>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClusterSpec {
    #[serde(default, deserialize_with = "lenient::or_default")]
    pub display_name: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClusterStatus {
    /// PEM in base64.
    #[serde(default, deserialize_with = "lenient::or_default")]
    ca_cert: Option<String>,
    #[serde(default, deserialize_with = "lenient::items")]
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Deserialize)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
}

impl ClusterStatus {
    /// Whether the cluster's agent is in touch with Rancher.
    pub(super) fn is_connected(&self) -> bool {
        self.conditions.iter().any(|condition| {
            matches!(condition.kind.as_str(), "Connected" | "Ready") && condition.status == "True"
        })
    }
}

/// The CA that the cluster's agent has reported. `None` until it has connected.
pub(super) fn reported_ca(cluster: &Cluster) -> Option<Certificates> {
    let encoded = cluster.status.as_ref()?.ca_cert.as_ref()?;
    Certificates::parse(&BASE64_STANDARD.decode(encoded).ok()?)
}

/// Either side may be a bundle, as during a rotation of the CA.
pub(super) fn share_a_certificate(one: &Certificates, other: &Certificates) -> bool {
    one.der().iter().any(|der| other.der().contains(der))
}
