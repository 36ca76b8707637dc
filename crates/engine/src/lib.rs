//! The loop: observe a source, the store and the targets; plan; apply. Vendors live under `sources` and `targets`.

mod breaker;
mod diagnose;
mod engine;
mod files;
mod forward;
mod guarded;
pub mod queue;
mod rancher;
mod reconcile;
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
pub use reconcile::Mode;
pub use source::{Listed, Source, Standing};
pub use sweep::{Scope, SweepProblem, SweepReport};
pub use target::{Query, Target};
pub use worker::{Observer, Worker};
pub use workloads::{Account, LiveWorkloads, Workloads};
