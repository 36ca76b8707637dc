//! A Blueprint's `policies`. Their doc comments go into the CRD.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spec::DNS_LABEL;
use super::{Addon, Git, Member};

const DEFAULT_ADDON_NAME: &str = "policy-manifests";

/// Roles in Rancher, and manifests for each cluster.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Policies {
    /// Made once in each Rancher. A member's `role` can name one.
    #[schemars(
        length(max = 100),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub(crate) role_templates: Option<Vec<RoleTemplate>>,
    /// Made once in each Rancher. Here `role` is a global role, such as `user-base`.
    #[schemars(length(max = 200))]
    pub(crate) global_role_bindings: Option<Vec<Member>>,
    manifests: Option<Manifests>,
}

// A role for the members of a cluster or of a project.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RoleTemplate {
    #[schemars(regex(pattern = DNS_LABEL))]
    pub name: String,
    /// Default: its name.
    pub display_name: Option<String>,
    #[schemars(regex(pattern = "^(cluster|project)$"))]
    pub context: String,
    /// Other role templates, whose rules it has too.
    pub inherits: Option<Vec<String>>,
    pub rules: Option<Vec<Rule>>,
}

// As in a ClusterRole.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rule {
    api_groups: Option<Vec<String>>,
    resources: Option<Vec<String>>,
    resource_names: Option<Vec<String>>,
    #[serde(rename = "nonResourceURLs")]
    non_resource_urls: Option<Vec<String>>,
    #[schemars(length(min = 1))]
    verbs: Vec<String>,
}

/// A folder in Git, which the `engine` installs in each cluster as one more add-on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Manifests {
    /// The add-on's name. Default: `policy-manifests`.
    #[schemars(regex(pattern = DNS_LABEL), length(max = 53))]
    name: Option<String>,
    /// As an add-on's.
    #[schemars(regex(pattern = DNS_LABEL))]
    namespace: Option<String>,
    #[serde(flatten)]
    git: Git,
}

impl Manifests {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(DEFAULT_ADDON_NAME)
    }
}

impl Policies {
    /// The add-on that installs the manifests.
    pub fn addon(&self) -> Option<Addon> {
        let manifests = self.manifests.as_ref()?;
        Some(Addon {
            name: manifests.name().into(),
            namespace: manifests.namespace.clone(),
            git: Some(manifests.git.clone()),
            ..Addon::default()
        })
    }

    /// Whether there are role templates or global role bindings.
    pub fn need_rancher(&self) -> bool {
        self.role_templates.iter().flatten().next().is_some()
            || self.global_role_bindings.iter().flatten().next().is_some()
    }

    /// Fails, with the field and the mistake, if they do not fit the rest of the Blueprint.
    /// `addons` include [`Self::addon`].
    pub fn check<'a>(
        &self,
        addons: impl Iterator<Item = &'a Addon>,
        has_rancher: bool,
    ) -> Result<(), String> {
        if self.need_rancher() && !has_rancher {
            return Err(
                "policies: role templates and global role bindings need a `rancher` \
                 source or target among the platforms"
                    .into(),
            );
        }
        if let Some(name) = self.manifests.as_ref().map(Manifests::name)
            && addons.filter(|addon| addon.name == name).count() > 1
        {
            return Err(format!(
                "policies.manifests: an add-on is called `{name}` too; give them another `name`"
            ));
        }
        Ok(())
    }
}
