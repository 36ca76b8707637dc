//! A role that somebody has granted by hand counts as granted. Their binding stays theirs.
//!
//! Rancher refuses a second binding of one subject to one role. See `validateDuplicates` in
//! rancher/webhook, pkg/resources/management.cattle.io/v3/clusterroletemplatebinding/validator.go.

use std::collections::BTreeMap;

use kube::core::DynamicObject;
use rollcall_adapters::blueprint::{DesiredObject, ObjectRef, Rendering};
use rollcall_core::{Problem, Reason};

use crate::sites::ConnectedSite;
use crate::snapshot::Snapshot;

const REFUSALS: [&str; 2] = ["duplicate crtb not allowed", "duplicate prtb not allowed"];

/// Moves the bindings that need not be made to [`Rendering::granted`], so that no pass sends a
/// write which is bound to be refused.
pub(crate) async fn set_aside(
    site: &ConnectedSite,
    snapshot: &Snapshot,
    rendering: &mut Rendering,
) {
    let mut listings = BTreeMap::new();
    for object in std::mem::take(&mut rendering.objects) {
        let reference = &object.reference;
        let collection = (reference.kind.resource.kind, reference.namespace.clone());
        if reference.kind.is_binding
            && !listings.contains_key(&collection)
            && !matches!(snapshot.get(site, reference).await, Ok(Some(_)))
        {
            listings.insert(collection.clone(), neighbours(site, reference).await);
        }
        let live = listings.get(&collection);
        if live.is_some_and(|live| is_granted(&object, live)) {
            rendering.granted.push(object.reference);
        } else {
            rendering.objects.push(object);
        }
    }
}

/// For a binding that was made since the listing, or that the listing did not show.
pub(crate) fn is_refused_as_duplicate(problem: &Problem) -> bool {
    problem.reason == Reason::Conflict
        && REFUSALS.iter().any(|words| problem.message.contains(words))
}

/// The objects of the same kind and namespace. If they cannot be listed, our own binding is tried.
async fn neighbours(site: &ConnectedSite, object: &ObjectRef) -> Vec<DynamicObject> {
    let mut live = Vec::new();
    let api = site.api_for(object);
    match api.list("", |binding| live.push(binding)).await {
        Ok(_) => live,
        Err(problem) => {
            tracing::warn!("{problem}");
            Vec::new()
        }
    }
}

/// Whether ours does not exist, and another grants the same.
fn is_granted(desired: &DesiredObject, live: &[DynamicObject]) -> bool {
    let is_ours =
        |live: &DynamicObject| live.metadata.name.as_ref() == Some(&desired.reference.name);
    let grants_the_same = |live: &DynamicObject| {
        let mut fields = desired.body.as_object().into_iter().flatten();
        live.metadata.deletion_timestamp.is_none()
            && fields.all(|(name, value)| name == "metadata" || live.data[name] == *value)
    };
    !live.iter().any(is_ours) && live.iter().any(grants_the_same)
}
