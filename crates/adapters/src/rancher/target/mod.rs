//! The target `rancher`: a management Cluster in Rancher, and its agent inside the cluster.

mod config;
mod imports;
mod layout;
mod room;
mod wire;

pub use config::RancherConfig;
