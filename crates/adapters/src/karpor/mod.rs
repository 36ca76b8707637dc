//! Karpor, through its REST API or its Kubernetes-style API. Both hold the same objects.

mod cluster;
mod config;
mod description;
mod metadata;
mod object;
mod rest;
mod wire;

pub use config::KarporConfig;
