//! Renders each Blueprint for the clusters that it selects, in the platforms that know them.

mod addons;
mod apply;
mod config;
mod controller;
mod converge;
mod job;
mod objects;
mod owner;
// Public only for the simulation.
#[doc(hidden)]
pub mod ownership;
mod projects;
mod sites;
mod types;

pub use config::BlueprintsConfig;
pub use controller::Controller;
pub use sites::Sites;
pub use types::blueprint_definition;
