//! The setting `workspaces`, which chooses the workspaces that a source takes.

use rollcall_clients::terraform_cloud::{Project, Workspace};
use rollcall_core::labels::{glob, has_value};
use rollcall_core::names::printable;
use rollcall_core::{Labels, Problem, Reason};
use schemars::JsonSchema;
use serde::Deserialize;

/// rollcall's Cluster API provider tags its workspaces with this. Their clusters are registered as
/// Cluster API Clusters, and must not be registered a second time from here.
const CLUSTER_API_LABEL: &str = "rollcall.dev/cluster-api";

// A listing shows a workspace's name and project, but its key/value tags take a call. So the
// filter is applied in two steps.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Filter {
    /// A workspace needs all of these, each `key` or `key:value`.
    tags: Vec<String>,
    /// Names or ids. Default: all.
    projects: Vec<String>,
    /// `*` matches any text. Default: all.
    names: Vec<String>,
}

impl Filter {
    /// Why the workspace is left out, as far as a listing shows. `None` if it is not.
    pub(super) fn exclusion(
        &self,
        organization: &str,
        workspace: &Workspace,
        project: Option<&Project>,
    ) -> Option<Problem> {
        let filtered = |why: String| Some(Reason::Filtered.because(why));
        // A workspace is read by its id alone, and a token may see several organizations.
        let owner = workspace.relationships.organization.id();
        if owner.is_some_and(|owner| !owner.eq_ignore_ascii_case(organization)) {
            let problem = Reason::Filtered.because("the workspace belongs to another organization");
            Some(problem.with_remedy("Give that organization a source of its own."))
        } else if !self.matches_name(workspace) {
            let name = printable(&workspace.attributes.name);
            filtered(format!(
                "the workspace's name, `{name}`, is not among `workspaces.names`"
            ))
        } else if !self.matches_project(workspace, project) {
            let name = printable(project.map_or("", |project| &project.attributes.name));
            filtered(format!(
                "the workspace's project, `{name}`, is not among `workspaces.projects`"
            ))
        } else {
            None
        }
    }

    /// Why a workspace whose tags give these labels is left out. `None` if it is not.
    pub(super) fn exclusion_by_tags(&self, labels: &Labels) -> Option<Problem> {
        if labels.contains_key(CLUSTER_API_LABEL) {
            let problem =
                Reason::Filtered.because("the workspace belongs to a Cluster API Cluster");
            return Some(problem.with_remedy("Register that Cluster with a `capi` source."));
        }
        let lacking = self.tags.iter().find(|tag| !has_tag(labels, tag))?;
        Some(Reason::Filtered.because(format!(
            "the workspace lacks the tag `{lacking}` of `workspaces.tags`; its own give the labels {}",
            printable(&rollcall_core::labels::describe(labels))
        )))
    }

    fn matches_name(&self, workspace: &Workspace) -> bool {
        let name = &workspace.attributes.name;
        self.names.is_empty() || self.names.iter().any(|pattern| glob(pattern, name))
    }

    fn matches_project(&self, workspace: &Workspace, project: Option<&Project>) -> bool {
        let id = workspace.relationships.project.id();
        let name = project.map(|project| project.attributes.name.as_str());
        let is_match = |wanted: &String| [id, name].contains(&Some(wanted.as_str()));
        self.projects.is_empty() || self.projects.iter().any(is_match)
    }
}

/// `wanted` is a key, or a key and a value. A key may itself hold a colon, so that is tried first.
fn has_tag(labels: &Labels, wanted: &str) -> bool {
    if labels.contains_key(wanted) {
        return true;
    }
    let Some((key, wanted_value)) = wanted.split_once([':', '=']) else {
        return false;
    };
    has_value(labels, key, wanted_value)
}
