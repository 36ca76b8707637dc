//! Argo CD.

mod cluster;
mod secret;

pub(super) use cluster::ClusterSettings;
pub(super) use secret::{ClusterSecret, SecretsConfig, default_namespace};
