//! KubeVela.

pub(crate) mod blueprint;
mod compression;
mod config;
mod membership;
mod target;
mod wire;

pub use config::KubeVelaConfig;
