//! The one way to a Kubernetes API: explicit connections, no retries of its own, no body in any error.

mod api;
mod connection;
mod custom;
mod lease;
mod object;
mod permission;

pub use api::{Kube, WatchEvent, problem_of};
pub use connection::Connection;
pub use custom::{Condition, definition, structural_schema};
pub use lease::Lease;
pub use object::{Object, Resource};
