//! What we read of a ClusterProfile.

use rollcall_clients::kubernetes::Resource;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::common::lenient;

pub(super) const CLUSTER_PROFILE: Resource = Resource::new(
    "multicluster.x-k8s.io/v1alpha1",
    "ClusterProfile",
    "clusterprofiles",
);

pub(super) type ClusterProfile = kube::core::Object<Option<IgnoredAny>, ClusterProfileStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClusterProfileStatus {
    pub access_providers: Option<Vec<AccessProvider>>,
    /// They stay JSON, since those that others set must be sent again as they were.
    pub conditions: Option<Vec<Value>>,
    pub version: Option<Version>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Version {
    pub kubernetes: Option<String>,
}

/// One way to reach the cluster. A merge patch replaces the whole list, so those that others added
/// must be sent again exactly as they were.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct AccessProvider {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The `cluster` block of a kubeconfig. It stays JSON because it is fingerprinted whole.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub cluster: Value,
    #[serde(flatten)]
    pub other_fields: Map<String, Value>,
}

/// The addresses in an access provider's `cluster`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Addresses {
    pub server: Option<String>,
    pub proxy_url: Option<String>,
}

impl AccessProvider {
    pub(super) fn is_named(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }

    pub(super) fn addresses(&self) -> Addresses {
        lenient::read(&self.cluster)
    }
}
