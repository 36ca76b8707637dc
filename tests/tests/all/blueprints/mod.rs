//! Blueprints, on a real API server.

mod admission;
mod apply;
mod chart;
pub(crate) mod hub;
mod namespaces;
mod ownership;
mod policies;
mod pruning;
mod rancher;
mod rancher_fleet;
mod rendering;
mod validation;
