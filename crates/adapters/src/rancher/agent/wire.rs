//! What we read of Rancher's registration token and of the agent's manifest.

use rollcall_clients::kubernetes::Resource;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub(super) const TOKEN: Resource = Resource::new(
    "management.cattle.io/v3",
    "ClusterRegistrationToken",
    "clusterregistrationtokens",
);

pub(super) type RegistrationToken = kube::core::Object<Option<IgnoredAny>, TokenStatus>;

/// Rancher fills this in some time after it has made the token.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TokenStatus {
    pub manifest_url: Option<String>,
    pub token_secret_name: Option<String>,
}

/// What says where an object of the manifest is to be created.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    pub api_version: String,
    pub kind: String,
    pub metadata: Names,
}

#[derive(Deserialize)]
pub(super) struct Names {
    pub name: String,
    pub namespace: Option<String>,
}
