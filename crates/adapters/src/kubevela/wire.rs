//! What we read of KubeVela's ResourceTracker, which lists all that an Application has deployed.

use rollcall_clients::kubernetes::Resource;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(super) const RESOURCE_TRACKER: Resource = Resource::new(
    "core.oam.dev/v1beta1",
    "ResourceTracker",
    "resourcetrackers",
);

pub(super) type ResourceTracker = kube::core::Object<Option<ResourceTrackerSpec>, IgnoredAny>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResourceTrackerSpec {
    /// `None` if there are none, or if the tracker is compressed.
    pub managed_resources: Option<Vec<ManagedResource>>,
    pub compression: Option<Compression>,
}

/// If it has a type, the managed resources are in here (kubevela/kubevela,
/// `apis/core.oam.dev/v1beta1/resourcetracker_types.go`).
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Compression {
    #[serde(rename = "type")]
    pub kind: String,
    /// JSON, compressed, in base64.
    pub data: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct ManagedResource {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// A merge patch replaces a whole list, so the items that stay are sent again as they were.
    #[serde(flatten)]
    pub other_fields: Map<String, Value>,
}
