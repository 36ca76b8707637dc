//! What a workspace says about its clusters: their name, and their labels.

use jiff::Timestamp;
use rollcall_clients::terraform_cloud::{Included, Project, Workspace};
use rollcall_core::Labels;
use rollcall_core::labels::add_value;

use super::wire::TagBinding;
use crate::common::Found;

/// A tag cannot hold a slash (`workspaces/tags.mdx`). So a tag with this prefix stands for the
/// label with [`OWN_LABEL_PREFIX`], as `rollcall:ignore` does for `rollcall.dev/ignore`.
const OWN_TAG_PREFIX: &str = "rollcall:";
const OWN_LABEL_PREFIX: &str = "rollcall.dev/";

/// The workspace's project, if the reply that had the workspace included it.
pub(super) fn project_of<'a>(workspace: &Workspace, included: &'a Included) -> Option<&'a Project> {
    included.project(workspace.relationships.project.id()?)
}

/// The name, the labels and the template variables that the workspace gives its clusters.
pub(super) fn describe(
    workspace: &Workspace,
    project: Option<&Project>,
    tag_bindings: &[TagBinding],
) -> Found {
    let name = &workspace.attributes.name;
    let mut names = vec![("workspace", name.clone())];
    if let Some(project) = project {
        names.push(("project", project.attributes.name.clone()));
    }
    Found {
        name: name.clone(),
        labels: labels(workspace, tag_bindings),
        names,
        ..Found::default()
    }
}

/// The workspace's tags of both kinds, as labels. Of several values for one key, the label gets the
/// last, and a key/value tag comes after the flat ones.
pub(super) fn labels(workspace: &Workspace, tag_bindings: &[TagBinding]) -> Labels {
    let mut labels = Labels::new();
    for tag in &workspace.attributes.tag_names {
        // By convention a flat tag such as `env:prod` is a key and a value.
        match tag.split_once(':') {
            Some((key, value)) if !tag.starts_with(OWN_TAG_PREFIX) => {
                add_label(&mut labels, key, Some(value));
            }
            _ => add_label(&mut labels, tag, None),
        }
    }
    for TagBinding { attributes } in tag_bindings {
        add_label(&mut labels, &attributes.key, attributes.value.as_deref());
    }
    labels
}

/// A tag with no value becomes a label with the value `true`.
fn add_label(labels: &mut Labels, tag_key: &str, tag_value: Option<&str>) {
    let key = match tag_key.strip_prefix(OWN_TAG_PREFIX) {
        Some(name) => format!("{OWN_LABEL_PREFIX}{name}"),
        None => tag_key.to_owned(),
    };
    let value = tag_value.filter(|value| !value.is_empty());
    add_value(labels, &key, value.unwrap_or("true"));
}

/// The later of the last change to its state and the last change to its settings.
pub(super) fn last_change(workspace: &Workspace) -> Option<Timestamp> {
    let attributes = &workspace.attributes;
    attributes.latest_change_at.max(attributes.updated_at)
}

/// Whether anything was ever applied in the workspace.
pub(super) fn has_state(workspace: &Workspace) -> bool {
    let state_version = workspace.relationships.current_state_version.id();
    let resources = workspace.attributes.resource_count;
    state_version.is_some() || resources.is_some_and(|count| count > 0)
}

/// False only if the workspace says so. A release that does not report the permission is asked.
pub(super) fn may_read_outputs(workspace: &Workspace) -> bool {
    workspace.attributes.permissions.can_read_state_outputs != Some(false)
}

/// As [`may_read_outputs`], for whole state versions.
pub(super) fn may_read_state_versions(workspace: &Workspace) -> bool {
    workspace.attributes.permissions.can_read_state_versions != Some(false)
}
