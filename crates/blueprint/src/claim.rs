//! The annotation that says which Blueprint made an object, and for which cluster.

use kube::ResourceExt;
use kube::core::DynamicObject;

use crate::inventory::{ClusterKey, KeyForm, ObjectKey};
use crate::ownership::{ListedCluster, Listings, Task, may_take};

/// Holds `INSTANCE/BLUEPRINT/` and the cluster's key.
pub(crate) const OWNER_ANNOTATION: &str = "rollcall.dev/blueprint";
/// Comes before a key that names an entry. A replica of format 1 that still runs during an upgrade
/// takes such a key in the inventory for a cluster that is gone, and prunes the objects whose
/// annotation ends in exactly that key. The prefix keeps it from finding any.
const ENTRY_PREFIX: &str = "entry:";

/// One Blueprint's claim to objects, on behalf of one cluster in one site.
pub(crate) struct Claim<'a> {
    /// What [`OWNER_ANNOTATION`] holds on its objects.
    pub annotation: String,
    /// How that annotation starts for any of the Blueprint's clusters.
    blueprint_prefix: String,
    site: &'a str,
    cluster: Option<&'a ListedCluster>,
    listings: &'a Listings<'a>,
}

impl<'a> Claim<'a> {
    pub(crate) fn new(
        instance: &str,
        blueprint: &str,
        task: &Task<'a>,
        listings: &'a Listings<'a>,
    ) -> Self {
        let blueprint_prefix = format!("{instance}/{blueprint}/");
        let annotation = match task.key.form() {
            KeyForm::Entry { .. } => format!("{blueprint_prefix}{ENTRY_PREFIX}{}", task.key),
            KeyForm::Origin(origin) => format!("{blueprint_prefix}{origin}"),
        };
        Self {
            annotation,
            blueprint_prefix,
            site: task.site,
            cluster: task.cluster,
            listings,
        }
    }

    /// Whether an [`OWNER_ANNOTATION`] names this Blueprint, for whichever cluster and site.
    pub(crate) fn is_same_blueprint(&self, annotation: &str) -> bool {
        annotation.starts_with(&self.blueprint_prefix)
    }

    /// Whether the Blueprint made the object for this cluster, for one that this cluster has
    /// replaced, or for one that has no entry any more.
    pub(crate) fn owns(&self, key: &ObjectKey, live: &DynamicObject) -> bool {
        let Some(annotation) = live.annotations().get(OWNER_ANNOTATION) else {
            return false;
        };
        if *annotation == self.annotation {
            return true;
        }
        let Some(rest) = annotation.strip_prefix(&self.blueprint_prefix) else {
            return false;
        };
        let made_for = ClusterKey::from(rest.strip_prefix(ENTRY_PREFIX).unwrap_or(rest));
        may_take(self.listings, self.site, self.cluster, &made_for, key)
    }
}
