//! The multicluster inventory's ClusterProfile. It says where a cluster is, and holds no
//! credential.

mod config;
mod health;
mod status;
mod target;
mod wire;

pub use config::ClusterProfileConfig;
