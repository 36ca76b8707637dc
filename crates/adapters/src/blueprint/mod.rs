//! What a Blueprint asks of a platform.
//!
//! Each vendor's `blueprint.rs` implements [`Renderer`], which turns one Blueprint and one cluster
//! into that platform's objects. Writing and pruning them is the job of `rollcall-blueprint`.

mod addon;
mod health;
mod metadata;
mod objects;
mod renderer;
mod request;
mod spec;

pub use addon::{AddonSource, Installation};
pub use health::Health;
pub use metadata::Metadata;
pub use objects::{DesiredNamespace, DesiredObject, Naming, ObjectKind, ObjectRef, Rendering};
pub use renderer::{ProvisionedCluster, Renderer};
pub use request::{Cluster, Request};
pub(crate) use spec::Subject;
pub use spec::{Addon, Git, Helm, Member, Project, Quota};
