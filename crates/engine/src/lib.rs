//! The loop: observe a source, the store and the targets; plan; apply. Vendors live under `sources` and `targets`.

mod breaker;
mod diagnose;
mod engine;
mod files;
mod forward;
mod guarded;
mod panics;
pub mod queue;
mod rancher;
mod reconcile;
mod site;
mod source;
pub mod sources;
pub mod store;
mod sweep;
mod target;
pub mod targets;
mod worker;
mod workloads;

pub use engine::{Clock, Engine, Parts, Removal};
pub use forward::{Changes, forward};
pub use rancher::PROVISIONING;
pub use reconcile::Mode;
pub use site::{Platform, Site};
pub use source::{Listed, Source, Standing};
pub use sweep::{Scope, SweepProblem, SweepReport};
pub use target::{Query, Target};
pub use worker::{Observer, Worker};
pub use workloads::{Account, LiveWorkloads, Workloads};
