//! Renders each Blueprint for the clusters that it selects, in the platforms that know them.

mod addons;
mod apply;
mod controller;
mod objects;
mod projects;
mod sites;
mod types;

pub use controller::{BlueprintsConfig, Controller};
pub use sites::Sites;
pub use types::blueprint_definition;
