//! A Blueprint in the API server: how it is read, and the writes to its finalizer and status.

use kube::ResourceExt;
use kube::core::ObjectMeta;
use rollcall_clients::kubernetes::{Api, Condition};
use rollcall_core::Result;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::inventory::{Inventory, SiteInventory};
use crate::kind::{Blueprint, BlueprintSpec, BlueprintStatus};
use crate::status::ClusterStatus;

const FINALIZER: &str = "rollcall.dev/prune";

/// A [`Blueprint`] whose spec may not fit our type, as when the installed CRD is another version's.
/// Such a Blueprint still has an inventory to keep, and a status to show the problem in.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Blueprint)]
pub(crate) struct StoredBlueprint {
    metadata: ObjectMeta,
    spec: StoredSpec,
    status: Option<BlueprintStatus>,
}

/// The spec of a [`StoredBlueprint`].
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredSpec {
    Valid(Box<BlueprintSpec>),
    /// `prune` is still read, because switching it off must let a deletion finish.
    Malformed {
        prune: Option<bool>,
    },
}

impl StoredSpec {
    pub(crate) fn prunes(&self) -> bool {
        match self {
            Self::Valid(spec) => spec.prunes(),
            Self::Malformed { prune } => *prune == Some(true),
        }
    }
}

/// Writes one Blueprint's finalizer and status. A write that would change nothing is not sent, and
/// each one fails if the Blueprint has changed since it was last seen.
pub(crate) struct BlueprintHandle<'a> {
    api: &'a Api<StoredBlueprint>,
    pub name: String,
    metadata: ObjectMeta,
    /// The status in the server, without its inventory.
    saved_summary: BlueprintStatus,
    pub saved_inventory: Inventory,
}

impl<'a> BlueprintHandle<'a> {
    /// Splits a Blueprint into the part that we write and the part that we only read.
    pub(crate) fn split(
        api: &'a Api<StoredBlueprint>,
        blueprint: StoredBlueprint,
    ) -> (Self, StoredSpec) {
        let name = blueprint.name_any();
        // A new Blueprint has no status yet.
        let mut status = blueprint.status.unwrap_or_default();
        let handle = Self {
            api,
            name,
            metadata: blueprint.metadata,
            saved_inventory: status.inventory.take().unwrap_or_default(),
            saved_summary: status,
        };
        let mut spec = blueprint.spec;
        if let StoredSpec::Valid(spec) = &mut spec {
            spec.add_policy_addon();
        }
        (handle, spec)
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Keeps the Blueprint from going away before its objects are pruned.
    pub(crate) async fn add_finalizer(&mut self) -> Result<()> {
        let mut finalizers = self.finalizers().to_vec();
        if !finalizers.iter().any(|finalizer| finalizer == FINALIZER) {
            finalizers.push(FINALIZER.into());
        }
        self.save_finalizers(finalizers).await
    }

    pub(crate) async fn remove_finalizer(&mut self) -> Result<()> {
        let mut finalizers = self.finalizers().to_vec();
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        self.save_finalizers(finalizers).await
    }

    pub(crate) fn generation(&self) -> Option<i64> {
        self.metadata.generation
    }

    /// What the status says of the clusters, if that is of the present spec.
    pub(crate) fn last_states(&self) -> &[ClusterStatus] {
        let mut conditions = self.saved_summary.conditions.iter().flatten();
        let is_present = conditions.any(|it| Some(it.observed_generation) == self.generation());
        let states = self.saved_summary.cluster_states.as_deref();
        states.filter(|_| is_present).unwrap_or_default()
    }

    pub(crate) fn rolled_out_generation(&self) -> Option<i64> {
        self.saved_summary.rolled_out_generation
    }

    /// A condition that is true for the reason `Applied`. It keeps its time unless it flips, so that it
    /// needs no write when nothing has changed.
    pub(crate) fn condition(&self, kind: &str, reason: &str, message: String) -> Condition {
        let status = if reason == "Applied" { "True" } else { "False" };
        let mut saved = self.saved_summary.conditions.iter().flatten();
        let unchanged = saved.find(|saved| saved.kind == kind && saved.status == status);
        let last_transition_time = match unchanged {
            Some(saved) if !saved.last_transition_time.is_empty() => {
                saved.last_transition_time.clone()
            }
            _ => format!("{:.0}", jiff::Timestamp::now()),
        };
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message,
            observed_generation: self.metadata.generation.unwrap_or(0),
            last_transition_time,
        }
    }

    /// Saves the inventory, and leaves the rest of the status as it is.
    pub(crate) async fn save_inventory(&mut self, inventory: &Inventory) -> Result<()> {
        self.patch_status(json!({}), inventory).await
    }

    /// Saves the whole status. `summary` is all of it but the inventory.
    pub(crate) async fn save_status(
        &mut self,
        summary: &BlueprintStatus,
        inventory: &Inventory,
    ) -> Result<()> {
        if *summary == self.saved_summary {
            self.save_inventory(inventory).await
        } else {
            self.patch_status(json!(summary), inventory).await
        }
    }

    fn finalizers(&self) -> &[String] {
        self.metadata.finalizers.as_deref().unwrap_or_default()
    }

    async fn save_finalizers(&mut self, finalizers: Vec<String>) -> Result<()> {
        if finalizers == self.finalizers() {
            return Ok(());
        }
        let patch = json!({"metadata": {
            "resourceVersion": self.metadata.resource_version,
            "finalizers": finalizers,
        }});
        let patched = self.api.merge(&self.name, &patch).await?;
        self.remember(patched);
        Ok(())
    }

    async fn patch_status(&mut self, mut changes: Value, inventory: &Inventory) -> Result<()> {
        let inventory_changes = inventory_patch(&self.saved_inventory, inventory);
        if !inventory_changes.is_empty() {
            changes["inventory"] = Value::Object(inventory_changes);
        }
        if changes == json!({}) {
            return Ok(());
        }
        let patch = json!({
            "metadata": {"resourceVersion": self.metadata.resource_version},
            "status": changes,
        });
        let patched = self.api.merge_status(&self.name, &patch).await?;
        self.remember(patched);
        Ok(())
    }

    fn remember(&mut self, patched: StoredBlueprint) {
        let (handle, _spec) = Self::split(self.api, patched);
        *self = handle;
    }
}

/// The merge patch from one inventory to another. Sites and clusters with no objects are left out
/// of the result.
fn inventory_patch(saved: &Inventory, wanted: &Inventory) -> Map<String, Value> {
    let mut patch = Map::new();
    for site in saved.sites.keys() {
        if !wanted.has_objects_in(site) {
            patch.insert(site.clone(), Value::Null);
        }
    }
    let nothing_saved = SiteInventory::new();
    for (site, clusters) in &wanted.sites {
        let changes = site_patch(saved.sites.get(site).unwrap_or(&nothing_saved), clusters);
        if wanted.has_objects_in(site) && !changes.is_empty() {
            patch.insert(site.clone(), Value::Object(changes));
        }
    }
    patch
}

fn site_patch(saved: &SiteInventory, wanted: &SiteInventory) -> Map<String, Value> {
    let mut patch = Map::new();
    for cluster in saved.keys() {
        if wanted.get(cluster).is_none_or(|objects| objects.is_empty()) {
            patch.insert(cluster.to_string(), Value::Null);
        }
    }
    for (cluster, objects) in wanted {
        if !objects.is_empty() && saved.get(cluster) != Some(objects) {
            patch.insert(cluster.to_string(), json!(objects));
        }
    }
    patch
}
