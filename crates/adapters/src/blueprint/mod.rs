//! What a Blueprint asks of a platform.
//!
//! Each vendor's `blueprint.rs` implements [`Renderer`], which turns one Blueprint and one cluster
//! into that platform's objects. Writing and pruning them is the job of `rollcall-blueprint`.

mod addon;
mod health;
mod metadata;
mod namespaces;
mod objects;
mod policies;
mod renderer;
mod request;
mod spec;

pub use addon::{AddonSource, Installation};
pub use health::Health;
pub use metadata::Metadata;
pub use namespaces::{DesiredNamespace, POD_SECURITY_LABEL, PROJECT_ANNOTATION};
pub use objects::{DesiredObject, Naming, ObjectKind, ObjectRef, Rendering};
pub use policies::Policies;
pub(crate) use policies::RoleTemplate;
pub use renderer::{ProvisionedCluster, Renderer};
pub use request::{Cluster, Declaration, Home, Request};
pub(crate) use spec::Subject;
pub use spec::{Addon, Git, Helm, Member, Project, Quota};
