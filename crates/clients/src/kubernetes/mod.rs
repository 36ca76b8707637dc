//! The client for every Kubernetes API. Connections are explicit, it makes no retries of its own,
//! and no error quotes a reply's body.

mod admission;
mod api;
mod client;
mod condition;
mod connection;
mod eks_token;
mod lease;
mod own_login;
mod permission;
pub(crate) mod refusal;
mod replies;
mod resource;
mod review;
mod transport;
mod watching;

pub use api::{Api, Precondition};
pub(crate) use client::problem_of_call;
pub use client::{Kube, problem_of};
pub use condition::Condition;
pub use connection::Connection;
// For `rollcall init`, which must look in the same files. It is no part of the interface.
#[doc(hidden)]
pub use connection::listed_kubeconfigs;
pub(crate) use connection::tls_config;
pub use lease::Lease;
pub use resource::Resource;
pub use review::review;
pub use watching::{watch_problem, watcher_config};

#[allow(deprecated)]
pub use crate::compat::kubernetes::{Object, WatchEvent, definition, structural_schema};
