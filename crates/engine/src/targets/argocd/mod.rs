//! Argo CD.

mod api;
mod cluster;
mod leftovers;
mod secret;

pub(super) use api::ApiConfig;
pub(super) use cluster::ClusterSettings;
pub(super) use secret::{ClusterSecret, SECRET_TYPE, SecretsConfig, default_namespace};
