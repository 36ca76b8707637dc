//! The `Blueprint` kind. The doc comments of its fields go into the CRD.

// Clippy takes the columns of `#[kube]` that have one type for repeats.
#![allow(clippy::duplicated_attributes)]

use std::collections::BTreeMap;

use kube::{CustomResource, CustomResourceExt};
use rollcall_adapters::blueprint::{Addon, Declaration, Member, Metadata, Policies, Project};
use rollcall_clients::kubernetes::Condition;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::inventory::Inventory;
use crate::rollout::Rollout;
use crate::status::ClusterStatus;

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "rollcall.dev",
    version = "v1alpha1",
    kind = "Blueprint",
    doc = "Projects, members and add-ons for every cluster that it selects.",
    status = "BlueprintStatus",
    printcolumn(
        name = "Selector",
        type_ = "string",
        json_path = ".spec.clusterSelector"
    ),
    printcolumn(name = "Clusters", type_ = "integer", json_path = ".status.clusters"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.addons) || has(self.engine)", "message": "addons need an engine"},
    {
        "rule": "!has(self.policies) || !has(self.policies.manifests) || has(self.engine)",
        "message": "policies.manifests need an engine"
    }
]))]
pub(crate) struct BlueprintSpec {
    /// As `kubectl -l` takes it. The empty one matches every cluster.
    pub cluster_selector: String,
    /// Only these targets and `rancher` sources. Default: all.
    pub platforms: Option<Vec<String>>,
    /// Delete what is no longer wanted.
    pub prune: Option<bool>,
    /// Rancher's name for the provider that knows the members, such as `genericoidc`.
    #[schemars(regex(pattern = "^[a-z]+$"))]
    pub identity_provider: Option<String>,
    /// Of the whole cluster.
    #[schemars(length(max = 200))]
    pub members: Option<Vec<Member>>,
    #[schemars(
        length(max = 100),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub projects: Option<Vec<Project>>,
    pub policies: Option<Policies>,
    /// The type of target that installs the add-ons. `fleet` is also Rancher's own Fleet.
    #[schemars(regex(pattern = "^(argocd|fleet|flux|kubevela)$"))]
    pub engine: Option<String>,
    #[schemars(
        length(max = 100),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub addons: Option<Vec<Addon>>,
    /// Takes a change of the add-ons through the clusters in turn. Default: all at once.
    pub rollout: Option<Rollout>,
    /// For every object that is made in a platform.
    pub common_metadata: Option<Metadata>,
}

impl BlueprintSpec {
    pub(crate) fn prunes(&self) -> bool {
        self.prune == Some(true)
    }

    pub(crate) fn declaration(&self) -> Declaration<'_> {
        Declaration {
            identity_provider: self.identity_provider.as_deref(),
            members: self.members.as_deref().unwrap_or_default(),
            projects: self.projects.as_deref().unwrap_or_default(),
            policies: self.policies.as_ref(),
        }
    }

    /// Makes the policy manifests one more of the `addons`.
    pub(crate) fn add_policy_addon(&mut self) {
        if let Some(addon) = self.policies.as_ref().and_then(Policies::addon) {
            self.addons.get_or_insert_default().push(addon);
        }
    }

    /// Whether `platforms` includes the target or source with this id.
    pub(crate) fn includes_platform(&self, id: &str) -> bool {
        self.platforms
            .as_ref()
            .is_none_or(|platforms| platforms.iter().any(|platform| platform == id))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct BlueprintStatus {
    #[schemars(transform = remove_defaults)]
    pub conditions: Option<Vec<Condition>>,
    /// How many match.
    pub clusters: Option<i64>,
    /// What a platform cannot express.
    pub unsupported: Option<Vec<String>>,
    /// Objects that are no longer wanted, and stay for lack of `prune`.
    pub leftovers: Option<i64>,
    /// How each cluster is doing in each platform.
    #[serde(rename = "clusterStates")]
    pub cluster_states: Option<Vec<ClusterStatus>>,
    /// The last generation whose add-ons reached every cluster.
    #[serde(rename = "rolledOutGeneration")]
    pub rolled_out_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, BTreeMap<String, Vec<String>>>>")]
    pub inventory: Option<Inventory>,
}

/// A condition's defaults are only for reading one. In a CRD, the server would store them.
fn remove_defaults(schema: &mut Schema) {
    schema.remove("default");
    transform_subschemas(&mut remove_defaults, schema);
}

/// The CustomResourceDefinition of `Blueprint`.
pub fn blueprint_definition() -> Value {
    json!(Blueprint::crd())
}
