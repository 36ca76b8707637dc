//! What we read of KKP's external clusters (kubermatic/dashboard, `modules/api/pkg/api/v2/types.go`).

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::common::lenient;

/// KKP makes a cluster's role bindings within seconds. The rest is for clocks that disagree.
const NEW_FOR: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExternalCluster {
    /// Required, since a cluster whose id is not listed counts as deleted.
    pub id: String,
    pub name: Option<String>,
    #[serde(default, deserialize_with = "lenient::or_default")]
    creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<IgnoredAny>,
    /// Its key names the provider.
    cloud: Option<BTreeMap<String, IgnoredAny>>,
}

impl ExternalCluster {
    /// An import of ours, of which only the id is known.
    pub(super) fn unread(id: &str) -> Self {
        Self {
            id: id.into(),
            ..Self::default()
        }
    }

    /// Whether its role bindings may be yet to come.
    pub(super) fn may_be_new(&self) -> bool {
        self.creation_timestamp
            .is_none_or(|created| Timestamp::now().duration_since(created) < NEW_FOR)
    }

    /// Whether it was imported by its kubeconfig, rather than through a cloud's API.
    pub(super) fn is_kubeconfig_import(&self) -> bool {
        self.cloud
            .as_ref()
            .is_none_or(|cloud| cloud.keys().all(|provider| provider == "bringYourOwn"))
    }
}

/// The least that tells a kubeconfig from an error page.
#[derive(Deserialize)]
pub(super) struct Kubeconfig {
    #[serde(rename = "clusters")]
    _clusters: Vec<IgnoredAny>,
}
