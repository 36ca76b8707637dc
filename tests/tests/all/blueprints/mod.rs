//! Blueprints, on a real API server.

mod apply;
mod chart;
mod controller;
mod dry_run;
mod fleet_of_clusters;
mod health;
pub(crate) mod hub;
mod ownership;
mod pruning;
mod rancher;
mod rendering;
mod rollout;
mod validation;
