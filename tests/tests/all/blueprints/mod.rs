//! Blueprints, on a real API server.

mod admission;
mod apply;
mod chart;
mod controller;
mod dry_run;
mod fleet_of_clusters;
mod health;
pub(crate) mod hub;
mod namespaces;
mod ownership;
mod policies;
mod pruning;
mod rancher;
mod rancher_fleet;
mod rendering;
mod rollout;
mod validation;
