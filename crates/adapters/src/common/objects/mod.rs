//! The one implementation of every target whose entries are objects in a Kubernetes API.
//!
//! A vendor says how an entry maps to an object ([`Layout`]), and what else a write or a removal
//! involves ([`Hooks`]). [`Objects`] makes a target of the two: it finds a cluster's entries, keeps
//! duplicates out, and makes every change conditional on what was read.

mod collection;
mod companion;
mod companion_listing;
mod finder;
mod hooks;
mod layout;
mod lookup;
mod losses;
mod mirror;
mod patch;
mod stored;
mod target;
mod watch;

pub(crate) use collection::for_each_entry;
pub(crate) use companion::{BuiltIn, CLUSTER_API_LABEL, COPY_OF, Companion, needed_by_cluster_api};
pub(crate) use companion_listing::read_companions;
pub(crate) use hooks::{Hooks, in_cluster, with_access};
pub(crate) use layout::{Layout, Parsed};
pub(crate) use patch::{secret_data, without_nulls};
pub(crate) use stored::{require_identity, secret_bytes, secret_text};
pub(crate) use target::Objects;
