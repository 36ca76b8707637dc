//! Argo CD.

mod api;
mod cluster;
mod secret;

pub(super) use api::ApiConfig;
pub(super) use cluster::ClusterSettings;
pub(super) use secret::{ClusterSecret, SecretsConfig, default_namespace};
