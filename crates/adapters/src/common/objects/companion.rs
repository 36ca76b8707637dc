//! A second object that belongs to an entry and carries the same mark, such as the Secret of a
//! Fleet Cluster.

use k8s_openapi::NamespaceResourceScope;
use kube::ResourceExt;
use rollcall_clients::kubernetes::{Api, Kube, Precondition};
use rollcall_core::names::printable;
use rollcall_core::{Entry, Mark, OwnedKeys, Problem, Reason, Registration, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::patch::without_nulls;
use super::stored::{ApiObject, require_identity};
use crate::common::marks;

/// The annotation that names, on a copy of an entry, the uid of that entry.
pub(crate) const COPY_OF: &str = "rollcall.dev/copy-of";

/// Cluster API puts this label on the kubeconfig Secrets that it makes. Its controllers need those,
/// so one must never become rollcall's, which would delete it with the entry.
pub(crate) const CLUSTER_API_LABEL: &str = "cluster.x-k8s.io/cluster-name";

/// Why `object` is not written.
pub(crate) fn needed_by_cluster_api(reason: Reason, object: &str) -> Problem {
    let why = format!("{} is Cluster API's own Secret", printable(object));
    reason.because(why).with_remedy(
        "Leave it as it is. Give the target a namespace that holds no Cluster API Clusters, or leave the cluster out with `selector`.",
    )
}

/// One of Kubernetes' own kinds that live in a namespace, such as Secret.
pub(crate) trait BuiltIn:
    ApiObject + kube::Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Serialize
{
}

impl<K> BuiltIn for K where
    K: ApiObject + kube::Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Serialize
{
}

/// The address of a companion, which may or may not exist.
pub(crate) struct Companion<K> {
    api: Api<K>,
    name: String,
}

impl<K: BuiltIn> Companion<K> {
    pub(crate) fn new(kube: &Kube, namespace: &str, name: &str) -> Self {
        Self {
            api: kube.namespaced(namespace),
            name: name.to_owned(),
        }
    }

    pub(crate) async fn get(&self) -> Result<Option<K>> {
        let found = self.api.get(&self.name).await?;
        if let Some(object) = &found {
            require_identity(object)?;
        }
        Ok(found)
    }

    /// Fails if the object exists and is neither this cluster's nor being adopted with its entry.
    /// Returns the object, which may still be another target's.
    pub(crate) async fn require_not_foreign(
        &self,
        registration: &Registration,
        previous: Option<&Entry>,
    ) -> Result<Option<K>> {
        let Some(found) = self.get().await? else {
            return Ok(None);
        };
        let is_permitted = match marks::of_object(&found) {
            Some(mark) => is_for_cluster(&mark, registration),
            None if found.labels().contains_key(CLUSTER_API_LABEL) => {
                return Err(needed_by_cluster_api(Reason::NameTaken, &self.path()));
            }
            None => previous.is_some_and(|entry| entry.mark.is_none()),
        };
        if !is_permitted {
            return Err(self.name_taken());
        }
        Ok(Some(found))
    }

    /// Fails unless the object may be written. Somebody else's may be only in an adoption, and
    /// another target's only in a hand-over.
    pub(crate) async fn require_writable(
        &self,
        registration: &Registration,
        previous: Option<&Entry>,
    ) -> Result<()> {
        match self.require_not_foreign(registration, previous).await? {
            Some(found) => self.require_no_other_mark(&found, registration, previous),
            None => Ok(()),
        }
    }

    /// Creates the object from a merge patch, or applies the patch to it.
    pub(crate) async fn put(&self, patch: Value) -> Result<()> {
        match self.get().await? {
            Some(found) => self.patch_if_changed(&found, patch).await,
            None => self.create(&patch).await,
        }
    }

    /// As [`Self::put`], with one call less if the object does not exist.
    pub(crate) async fn put_new(&self, patch: Value) -> Result<()> {
        match self.create(&patch).await {
            Err(problem) if problem.reason == Reason::Conflict => self.put(patch).await,
            result => result,
        }
    }

    /// Makes the object a copy of `entry`, with the merge patch that `patch_for` gives.
    pub(crate) async fn put_copy(
        &self,
        registration: &Registration,
        entry: &Entry,
        patch_for: impl FnOnce(&Registration) -> Value,
    ) -> Result<()> {
        let found = self.get().await?;
        let mut registration = registration.clone();
        if let Some(found) = &found {
            self.require_no_other_mark(found, &registration, Some(entry))?;
            // The copy may have missed writes that the entry had, so its own mark says which keys
            // it has to lose.
            let held = marks::of_object(found).map_or_else(OwnedKeys::default, |mark| mark.owned);
            let wanted = &registration.mark.owned;
            registration.dropped.labels = &held.labels - &wanted.labels;
            registration.dropped.annotations = &held.annotations - &wanted.annotations;
        }
        let mut patch = patch_for(&registration);
        patch["metadata"]["annotations"][COPY_OF] = json!(entry.uid());
        match found {
            Some(found) => self.patch_if_changed(&found, patch).await,
            None => self.create(&patch).await,
        }
    }

    /// Deletes the object if it is this entry's.
    pub(crate) async fn remove(&self, entry: &Entry) -> Result<()> {
        let Some(found) = self.get_if_owned_by(entry).await? else {
            return Ok(());
        };
        let precondition = Precondition::unchanged(&found);
        self.api.delete(&self.name, precondition).await
    }

    /// Takes the mark off the object if it is this entry's.
    pub(crate) async fn release(&self, entry: &Entry) -> Result<()> {
        let Some(found) = self.get_if_owned_by(entry).await? else {
            return Ok(());
        };
        let mut patch = json!({"metadata": marks::removal_patch()});
        patch["metadata"]["annotations"][COPY_OF] = Value::Null;
        self.patch_if_changed(&found, patch).await
    }

    /// The origins are not compared, since after a takeover the companion may still name the
    /// earlier one.
    async fn get_if_owned_by(&self, entry: &Entry) -> Result<Option<K>> {
        let Some(entry_mark) = &entry.mark else {
            return Ok(None);
        };
        let is_owned = |found: &K| {
            found.labels().get(marks::INSTANCE) == Some(&entry_mark.instance)
                && marks::of_object(found).is_none_or(|mark| belongs_with(found, &mark, entry))
        };
        Ok(self.get().await?.filter(is_owned))
    }

    /// Fails if the object is marked for another cluster, or goes with another target's entry.
    fn require_no_other_mark(
        &self,
        found: &K,
        registration: &Registration,
        entry: Option<&Entry>,
    ) -> Result<()> {
        let Some(mark) = marks::of_object(found) else {
            return Ok(());
        };
        if !is_for_cluster(&mark, registration) {
            return Err(self.name_taken());
        }
        let follows_entry = entry.is_some_and(|entry| belongs_with(found, &mark, entry));
        match &mark.target {
            Some(other) if mark.target != registration.mark.target && !follows_entry => {
                let other = printable(other);
                let why = format!("target `{other}` has {} for this cluster", self.path());
                Err(Reason::TargetOverlap.because(why))
            }
            _ => Ok(()),
        }
    }

    async fn create(&self, patch: &Value) -> Result<()> {
        let mut object = without_nulls(patch);
        object["apiVersion"] = K::api_version(&()).into();
        object["kind"] = K::kind(&()).into();
        object["metadata"]["name"] = self.name.as_str().into();
        object["metadata"]["namespace"] = self.api.namespace().into();
        self.api.create(&object).await?;
        Ok(())
    }

    /// Makes no call if the patch would change nothing, and fails if `found` is out of date.
    async fn patch_if_changed(&self, found: &K, mut patch: Value) -> Result<()> {
        let current = json!(found);
        let mut wanted = current.clone();
        json_patch::merge(&mut wanted, &patch);
        if wanted != current {
            patch["metadata"]["resourceVersion"] = found.resource_version().into();
            self.api.merge(&self.name, &patch).await?;
        }
        Ok(())
    }

    /// Names the object in a message.
    fn path(&self) -> String {
        format!("{}/{}", K::url_path(&(), self.api.namespace()), self.name)
    }

    fn name_taken(&self) -> Problem {
        Reason::NameTaken
            .because(format!("{} exists, and is not this cluster's", self.path()))
            .with_remedy("Delete that object if it is no longer wanted, or rename the cluster.")
    }
}

fn is_for_cluster(mark: &Mark, registration: &Registration) -> bool {
    mark.instance == registration.mark.instance && mark.name() == Some(registration.name())
}

/// Whether an object with this mark can be a companion of `entry`.
///
/// Usually both marks name one target, or the companion's is of format 1 and names none. Halfway
/// through a hand-over they name different targets, and only the entry's uid ties the two together.
fn belongs_with(object: &impl ResourceExt, mark: &Mark, entry: &Entry) -> bool {
    let entry_target = entry.mark.as_ref().and_then(|mark| mark.target.as_ref());
    if mark.target.is_none() || mark.target.as_ref() == entry_target {
        return true;
    }
    let is_entry = |uid: &String| entry.uid() == Some(uid.as_str());
    let mut owners = object.owner_references().iter();
    owners.any(|owner| is_entry(&owner.uid))
        || object.annotations().get(COPY_OF).is_some_and(is_entry)
}
